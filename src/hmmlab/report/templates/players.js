// The frames hold every number and every line of arithmetic. This shows them, and counts the steps of the run.
"use strict";

// Wires a section's controls to `show`, which is given how many frames have been played. Returns `go`.
function player(section, milliseconds, show) {
  const slider = section.querySelector("input[type=range]");
  const play = section.querySelector("[data-action=play]");
  const last = () => Number(slider.max);
  let timer = null;

  function pause() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
    section.querySelector("output").setAttribute("aria-live", "polite");
  }
  function move(position) {
    slider.value = position; // the slider keeps it in range
    show(slider.valueAsNumber);
    if (slider.valueAsNumber === last()) pause();
  }
  function go(position) {
    pause();
    move(position);
  }
  const actions = {
    back: () => go(slider.valueAsNumber - 1),
    next: () => go(slider.valueAsNumber + 1),
    reset: () => go(0),
    end: () => go(last()),
    play() {
      if (timer) return pause();
      move(slider.valueAsNumber === last() ? 1 : slider.valueAsNumber + 1);
      timer = setInterval(() => move(slider.valueAsNumber + 1), milliseconds);
      play.textContent = "Pause";
      section.querySelector("output").setAttribute("aria-live", "off"); // too quick to be read aloud
    },
  };
  for (const button of section.querySelectorAll("button")) {
    button.addEventListener("click", actions[button.dataset.action]);
    button.addEventListener("keydown", (event) => {
      const action = { ArrowLeft: "back", ArrowRight: "next", Home: "reset", End: "end" }[event.key];
      if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      actions[action]();
    });
  }
  slider.addEventListener("input", () => go(slider.valueAsNumber));
  go(0);
  return go;
}

function trellis(section) {
  const data = section.querySelector("script");
  if (!data) return;
  const passes = JSON.parse(data.textContent);
  const parts = new Map([...section.querySelectorAll("[data-key]")].map((part) => [part.dataset.key, part]));
  const frames = () => passes[section.querySelector("input:checked").value];
  const mark = (keys, name) => keys.forEach((key) => parts.get(key)?.classList.add(name));

  const go = player(section, 1200, (position) => {
    for (const part of parts.values()) {
      part.removeAttribute("class");
      part.querySelector("text")?.replaceChildren();
    }
    for (const frame of frames().slice(0, position)) {
      parts.get(frame.cell)?.querySelector("text").replaceChildren(frame.value);
      mark([frame.cell], "filled");
      mark([frame.keeps], "kept");
      mark(frame.best ?? [], "best");
    }
    const frame = frames()[position - 1] ?? { text: "Press Next to work out the first cell." };
    mark([frame.cell], "now");
    mark(frame.reads ?? [], "read");
    section.querySelector("output").textContent = frame.text;
    const cell = parts.get(frame.cell ?? frame.best?.[0])?.getBoundingClientRect();
    const figure = section.querySelector("figure");
    const view = figure.getBoundingClientRect();
    if (cell) figure.scrollLeft += cell.x + cell.width / 2 - (view.x + view.width / 2);
  });
  section.querySelector("fieldset").addEventListener("change", () => {
    section.querySelector("input[type=range]").max = frames().length;
    go(0);
  });
  for (const cell of section.querySelectorAll("g[data-key]")) {
    cell.addEventListener("click", () => go(frames().findIndex((frame) => frame.cell === cell.dataset.key) + 1));
  }
}

function chain(section) {
  const { frames, tallies } = JSON.parse(section.querySelector("script").textContent);
  const diagram = document.querySelector("#model svg").cloneNode(true);
  for (const part of diagram.querySelectorAll("[id]")) part.id = `run-${part.id}`;
  section.querySelector("figure").append(diagram);

  player(section, 250, (position) => {
    const frame = frames[position - 1] ?? { text: "Press Next or Play to start the chain." };
    section.querySelector("output").textContent = frame.text;
    diagram.querySelector(".now")?.classList.remove("now");
    diagram.getElementById(`run-diagram-state-${frame.state}`)?.classList.add("now");
    section.querySelectorAll(".tally tbody").forEach((body, n) => {
      const played = tallies[n].slice(0, position);
      [...body.rows].forEach((row, i) => {
        const count = played.filter((step) => step === i).length;
        const share = `${((100 * count) / (position || 1)).toFixed(1)}%`;
        row.querySelector(".count").textContent = count;
        row.querySelector(".share").textContent = share;
        row.querySelector(".bar div").style.width = share;
        row.classList.toggle("now", played.at(-1) === i);
      });
    });
  });
}

trellis(document.getElementById("trellis"));
chain(document.getElementById("chain"));

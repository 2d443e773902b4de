import runpy

import numpy as np
import pytest

import hmmlab as hl


@pytest.fixture(scope="module")
def example(examples):
    return runpy.run_path(str(examples / "regimes.py"))


def test_a_price_file_is_read_in_the_order_of_its_dates(example, tmp_path):
    (tmp_path / "prices.csv").write_text("Date,Open,Close\n2020-01-03,1,12.5\n2020-01-02,2,11\n2020-01-01,3,10\n")
    assert example["read_prices"](tmp_path / "prices.csv", "Close", "Date").tolist() == [10, 11, 12.5]
    with pytest.raises(hl.InputError, match="name the column"):
        example["read_prices"](tmp_path / "prices.csv", None, None)


def test_the_bear_of_simulated_prices_is_found(example):
    model = example["fitted"](100 * np.diff(np.log(example["simulated_prices"]())))
    assert np.sqrt(model.emissions.variances) == pytest.approx([0.7, 1.8], rel=0.1)

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedlog.events.quantity import format_amounts, format_quantity, parse_quantity, whole_units


@pytest.mark.parametrize(
    ("quantity", "milli", "units"),
    [
        ("2", 2000, 2),
        ("2.", 2000, 2),
        ("+.25", 250, 1),
        ("250m", 250, 1),
        ("-1500m", -1500, -2),
        ("2500u", 3, 1),
        ("1n", 1, 1),
        ("0.0001", 1, 1),
        ("31e-4", 4, 1),
        ("2e3", 2_000_000, 2000),
        ("2E3", 2_000_000, 2000),
        ("2k", 2_000_000, 2000),
        ("1E", 10**21, 10**18),
        ("0.1Ki", 102_400, 103),
        ("2.5Gi", 2560 * 2**20 * 1000, 2560 * 2**20),
        ("8Ei", (2**63 - 1) * 1000, 2**63 - 1),
        ("Mi", 0, 0),
        ("9007199254740993", 9007199254740993000, 9007199254740993),
        (3, 3000, 3),
        (1.1, 1100, 2),
    ],
)
def test_quantities_are_exact_and_round_away_from_zero(quantity, milli, units):
    assert parse_quantity(quantity) == milli
    assert whole_units(milli) == units


@pytest.mark.parametrize(
    "text", ["", "2K", "2ki", "2KB", "2 Gi", "2e3m", "2e1.5", "2_000", "2\n", "\u0662", "nan", "1e999999999"]
)
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


def test_only_bytes_get_binary_suffixes():
    amounts = {"memory": 1536 * 2**20 * 1000, "cpu": 1_024_000, "example.com/slice": 1500}
    assert format_amounts(amounts) == {"cpu": "1024", "example.com/slice": "1500m", "memory": "1536Mi"}


@settings(derandomize=True, database=None)
@given(
    st.integers(-(2**30), 2**30), st.sampled_from([1, 1000, 1000 * 2**20]), st.sampled_from(["cpu", "memory"])
)
def test_formatting_loses_nothing(number, scale, resource):
    assert parse_quantity(format_quantity(number * scale, resource)) == number * scale


def test_a_huge_quantity_is_capped_so_that_it_fits_a_float():
    assert (parse_quantity("9e999"), parse_quantity("-9e999")) == (10**30, -(10**30))

import pytest

from schedlog.engine.runtime.yaml_data import load_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: &a {x: 1, z: 2}\nb: {<<: *a, z: 3}", {"a": {"x": 1, "z": 2}, "b": {"x": 1, "z": 3}}),
        ("- &a {x: 1}\n- &b {x: 2}\n- {<<: [*a, *b]}", [{"x": 1}, {"x": 2}, {"x": 1}]),
        ("---\n4090: 1\n---\n# no more\n", {"4090": 1}),
        ("# nothing\n", None),
    ],
)
def test_merges_and_empty_documents_are_read(text, value):
    assert load_yaml(text.encode()) == value


def test_merges_of_merges_do_not_multiply():
    merges = [f"- &n{n + 1} {{<<: [*n{n}, *n{n}]}}" for n in range(60)]
    assert load_yaml("\n".join(["- &n0 {x: 1}", *merges]).encode()) == [{"x": 1}] * 61


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\nb: 2\nb: 3", "b is given twice"),
        ('{"a": 1, "a": 2}', "a is given twice"),
        ("16: a\n0x10: b", "16 is given twice"),
        ("a: 1\n---\nb: 2", "it has 2 documents"),
    ],
)
def test_what_is_ambiguous_is_refused(text, said):
    with pytest.raises(ValueError, match=said):
        load_yaml(text.encode())

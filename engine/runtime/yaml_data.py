"""A small file of settings, in YAML or JSON."""

from typing import Any


def load_yaml(data: bytes) -> Any:
    """Raises ValueError, also for a key that is given twice."""
    import json

    import yaml

    def once(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
        names = [str(name) for name, _ in pairs]
        if len(set(names)) < len(names):
            raise ValueError(f"{max(names, key=names.count)} is given twice")
        return {name: value for name, (_, value) in zip(names, pairs, strict=True)}

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            return once(self.construct_pairs(node, deep))

    try:
        return json.loads(data, object_pairs_hook=once)  # YAML would refuse its tabs.
    except json.JSONDecodeError:
        try:
            return yaml.load(data, Loader)
        except yaml.YAMLError as error:
            raise ValueError(error) from None

"""What an hour of each resource costs."""

from collections.abc import Mapping
from fractions import Fraction
from os import PathLike
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ...events.errors import BadInput
from ...events.quantity import IN_BYTES
from ...projections.ledger.devices import gpus_in_one
from ..runtime.yaml_data import load_yaml
from .groupings import ANY, PER_SECOND

_MOST_BYTES = 2**20
_Price = Annotated[float, Meta(ge=0, le=10**15)]
_EXAMPLE = "{currency: USD, resources: {nvidia.com/gpu: 2.5, cpu: 0.03}, models: {NVIDIA-H100-80GB-HBM3: 4}}"


class Prices(Struct, forbid_unknown_fields=True):
    """For an hour of a core, of a GiB or of a device. A GPU's model comes ahead of its resource."""

    resources: dict[str, _Price] = {}
    models: dict[str, _Price] = {}
    currency: str | None = None

    def cost(self, model: str, resource: str, amount: int) -> Fraction | None:
        """`resource` is empty for all the GPUs of `model`. None when GPUs have no price."""
        is_gpu = not resource or gpus_in_one(resource)
        if not resource:
            price = self._of_model(model) or 0
        elif is_gpu and self._of_model(model) is not None:
            price = 0
        elif is_gpu and resource not in self.resources:
            return None
        else:
            price = self.resources.get(resource, 0)
        return (
            Fraction(str(price))
            * amount
            / (3600 * PER_SECOND * (2**30 if resource.startswith(IN_BYTES) else 1))
        )

    def _of_model(self, model: str) -> float | None:
        return self.models.get(model, self.models.get(ANY))

    def lacking(self, held: Mapping[tuple[str, str], int]) -> list[str]:
        """Notes on the GPUs that have no price, of these amounts by model and resource."""
        names = []
        for (model, resource), amount in sorted(held.items()):
            of_model = f" of model {model}" * bool(model)
            if self.cost(model, resource, 0) is None:
                names.append(resource + of_model)
            elif not resource and self._of_model(model) is None:
                own = {name: n for (other, name), n in held.items() if other == model}
                is_priced = any(
                    "gpu" in name and name in self.resources for name in own if not gpus_in_one(name)
                )
                # A MIG slice is rounded.
                if not is_priced and sum(gpus_in_one(name) * n for name, n in own.items()) < 0.99 * amount:
                    names.append(f"the virtual GPUs{of_model}")
        return [f"no price is given for {name}: its cost is left out" for name in names]


GivenPrices = Prices | Mapping[str, Any] | str | PathLike[str]


def read_prices(given: GivenPrices) -> Prices:
    """Prices as they are, as a mapping, or in the YAML or JSON file of this name."""
    if isinstance(given, Prices):
        return given
    try:
        if isinstance(given, Mapping):
            prices = msgspec.convert(given, Prices, strict=False)
        else:
            with open(given, "rb") as file:
                data = file.read(_MOST_BYTES + 1)
            if len(data) > _MOST_BYTES:
                raise BadInput(f"{given} is over 1 MiB, so it is no list of prices")
            prices = msgspec.convert(load_yaml(data), Prices, strict=False)
    except OSError as error:
        raise BadInput(f"cannot read the prices in {given}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        where = "" if isinstance(given, Mapping) else f" in {given}"
        cause = " ".join(str(error).split())[:300]
        raise BadInput(f"the prices{where} cannot be read: {cause}. Write them as in {_EXAMPLE}") from None
    if not (prices.resources or prices.models):
        raise BadInput(f"no price is given: write them as in {_EXAMPLE}")
    return prices

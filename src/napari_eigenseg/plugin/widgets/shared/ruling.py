"""The object rule in use, whose sizes mean something only with the spacing that they refer to."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from ....model.object_rule import ObjectRule, Spacing
from ...layers.source import Source

if TYPE_CHECKING:
    from ....pipeline.model import Model


@dataclass(frozen=True)
class Ruling:
    rule: ObjectRule
    spacing: Spacing
    is_volume: bool
    image: Any  # the ID of the layer that it was set on
    level: int | None = None  # of that layer, unless the rule came with a model

    @classmethod
    def on(cls, source: Source, rule: ObjectRule) -> Self:
        stack = source.stack()
        return cls(
            rule, stack.calibration, stack.shape[1] > 1, source.layer.unique_id, source.level
        )

    @classmethod
    def of(cls, model: "Model | None", image: Any) -> Self | None:
        if not (model and (rule := model.object_rule)):
            return None
        return cls(rule, model.signature.spacing, "Z" in (model.signature.axes or ""), image)

    def following(self, source: Source) -> Self:
        """Keep the same pixels, if this is the rule's own image with a corrected spacing."""
        if (source.layer.unique_id, source.level) != (self.image, self.level):
            return self
        spacing = source.stack().calibration
        rule = self.rule.respaced(self.spacing, spacing, self.is_volume)
        return replace(self, rule=rule, spacing=spacing)

    def for_spacing(self, spacing: Spacing) -> ObjectRule:
        """Where only one of the two has a spacing, their pixels are taken to be equally large."""
        if spacing and self.spacing:
            return self.rule
        return self.rule.respaced(self.spacing, spacing, self.is_volume)

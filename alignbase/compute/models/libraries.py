"""Networks of timm and torchvision, with the preprocessing of their weights."""

from typing import Any

from PIL.Image import Image

from alignbase.compute.models.base import Layers
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.picture_pooling import PIXELS
from alignbase.compute.models.pictures import Inputs, PictureEncoder
from alignbase.errors import ModelError


class _LibraryEncoder(PictureEncoder):
    transform: Any

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        file = self.model.state_file
        network = self.build(self.model.recipe or {}, pretrained=not (file or self.settings.untrained))
        if file and not self.settings.untrained:
            loader.fill(network, file)
        self.network = loader.placed(network, blocks_by_default=True)

    def build(self, recipe: dict[str, Any], pretrained: bool) -> Any:
        """Return the network, and set `transform`."""
        raise NotImplementedError

    def prepare(self, image: Image) -> Inputs:
        return {PIXELS: self.transform(image)[None]}

    def forward(self, inputs: Inputs) -> Layers:
        self.network(inputs[PIXELS])
        return {}


class TimmEncoder(_LibraryEncoder):
    def build(self, recipe: dict[str, Any], pretrained: bool) -> Any:
        import timm

        self.transform = timm.data.create_transform(**recipe["preprocess"], is_training=False)
        options = dict(self.settings.arguments or {})
        if pretrained:
            file = self.loader.folder / self.loader.weight_files[0]
            options["pretrained_cfg_overlay"] = {"file": str(file), "custom_load": False}
        return self.loader.seeded(timm.create_model, recipe["name"], pretrained=pretrained, **options)


class TorchvisionEncoder(_LibraryEncoder):
    def build(self, recipe: dict[str, Any], pretrained: bool) -> Any:
        from torchvision import models

        weights = models.get_model_weights(recipe["name"])[recipe["tag"]]
        self.transform = weights.transforms()
        name, options = recipe["name"], dict[str, Any]()
        if pretrained:
            options = {"weights": weights, "progress": False}
        elif name in ("googlenet", "inception_v3"):  # as torchvision builds them for their own weights
            options = {"transform_input": True, "init_weights": bool(self.settings.untrained)}
        elif name.startswith("vit_"):
            options = {"image_size": weights.meta["min_size"][0]}
        try:
            return self.loader.seeded(models.get_model, name, **options | (self.settings.arguments or {}))
        except OSError as error:
            raise ModelError(
                f"The weights of {self.model.id} could not be downloaded ({error}). Check the connection, or "
                f"name a copy of {weights.url} under `weights`."
            ) from error

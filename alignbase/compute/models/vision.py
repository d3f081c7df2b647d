"""Vision-only models in transformers: ViT, DINOv2, ResNet and their like."""

import torch
import transformers
from PIL.Image import Image

from alignbase.compute.models.base import Layers
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.picture_pooling import PIXELS
from alignbase.compute.models.pictures import Inputs, PictureEncoder
from alignbase.compute.models.state_names import hidden_states, timm_stages


class VisionEncoder(PictureEncoder):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        # A masked autoencoder shuffles and hides patches even in evaluation mode.
        self.is_masked = self.model.architecture == "vit_mae"
        self.network = loader.network(mask_ratio=0.0) if self.is_masked else loader.network()
        self.processor = loader.preprocessor(transformers.AutoImageProcessor)

    def prepare(self, image: Image) -> Inputs:
        return self.processor(images=[image], return_tensors="pt")

    def forward(self, inputs: Inputs) -> Layers:
        config = self.network.config
        if self.is_masked:
            order = torch.arange((config.image_size // config.patch_size) ** 2, device=self.loader.device)
            inputs = inputs | {"noise": order.expand(len(inputs[PIXELS]), -1)}
        if self.hooks.modules:
            self.network(**inputs)
            return {}
        if config.model_type == "timm_wrapper":
            states = self.network(**inputs, output_hidden_states=True).hidden_states
            return timm_stages(self.network.timm_model, states)
        return hidden_states(self.network, inputs)

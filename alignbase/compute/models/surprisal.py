"""A causal language model's surprisal at each word of a story."""

from collections.abc import Iterator, Sequence

import torch
import transformers

from alignbase.compute.models.base import Batch, Encoder, Layers
from alignbase.compute.models.language import token_limit
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.running_text import WindowReader
from alignbase.compute.models.text import TextRunner
from alignbase.compute.models.tokens import TextReader
from alignbase.errors import ModelError
from alignbase.labelled.items import Stimulus


class SurprisalEncoder(Encoder):
    """One layer of one feature: −ln p(word | context), which is the sum over the word's tokens."""

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        not_causal = ModelError(f"{self.model.id} does not predict the next word, so it has no `surprisal`.")
        config = transformers.AutoConfig.from_pretrained(loader.folder, trust_remote_code=loader.trust)
        is_masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
            config, "is_decoder", False
        )
        if is_masked or config.is_encoder_decoder:
            raise not_causal
        self.network = loader.network(transformers.AutoModelForCausalLM)
        if not TextRunner(loader, self._forward).is_causal:
            raise not_causal
        reader = TextReader(loader.tokenizer(), self.settings, token_limit(config))
        self.windows = WindowReader(reader.tokenizer, self.settings, reader.limit, is_causal=True)

    def batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        for windows in self.windows.batches(stimuli, self.settings.batch_size):
            ids = torch.tensor([window.ids for window in windows], device=self.loader.device)
            logits = self._forward(ids)["logits"]
            for window, own_ids, own_logits in zip(windows, ids, logits, strict=True):
                surprisals = []
                for tokens in window.words.values():
                    # Without an opening token, nothing predicts a story's first.
                    predicted = list(tokens[tokens.start == 0 :])
                    before = own_logits[[token - 1 for token in predicted]].float()
                    surprisals.append(
                        torch.nn.functional.cross_entropy(before, own_ids[predicted], reduction="sum")
                    )
                yield list(window.words), {"surprisal": torch.stack(surprisals)[:, None]}

    def _forward(self, ids: torch.Tensor) -> Layers:
        return {
            "logits": self.network(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits
        }

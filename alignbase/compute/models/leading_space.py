"""The space that GPT-2's kind of tokenizer needs before a lone word.

Such a tokenizer has " otter" as one token, and cuts a bare "otter" into the pieces of other words.
"""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from alignbase.compute.models.checkpoints import Checkpoint, small_files
from alignbase.errors import ModelError
from alignbase.ingest.study.model_settings import ModelSettings
from alignbase.labelled.items import Stimulus

_COMMON_WORDS = ("the", "of", "and", "dog")
SCRIPTS_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_MOST_WORDS_IN_A_NAME = 3


def joins_spaces(source: Checkpoint) -> bool | None:
    """Whether a tokenizer spells a word otherwise at a text's start than after a space.

    WordPiece and most SentencePiece models do not. None if the tokenizer's files are not to be had.
    """
    if source.has("tokenizer.json"):
        return _stored_spells_otherwise(source)
    if source.has("merges.txt"):  # as in OPT. Byte-level BPE writes a space as Ġ.
        return "Ġ".encode() in (source.fetch(["merges.txt"]) / "merges.txt").read_bytes()
    files = small_files(source.files())
    if any(name.endswith(".tiktoken") for name in files):  # byte-level too, and read by the model's own code
        return True
    if any(name.endswith(".model") for name in files):  # SentencePiece's, or tiktoken's as in Llama 3
        return _converted_spells_otherwise(source.fetch(files))
    return None


def _stored_spells_otherwise(source: Checkpoint) -> bool:
    from tokenizers import Tokenizer

    path = source.fetch(["tokenizer.json"]) / "tokenizer.json"
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise ModelError(f"tokenizer.json of {source.name} cannot be read: {error}") from error
    tokenizer.no_padding()
    return _spells_otherwise(lambda text: tokenizer.encode(text, add_special_tokens=False).ids)


def _converted_spells_otherwise(folder: Path) -> bool | None:
    """Ask transformers, which is slow to import, since its class may overrule what the file says."""
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception:  # such as one with code of its own. Loading the model reports any real fault.
        return None
    return _spells_otherwise(lambda text: tokenizer.encode(text, add_special_tokens=False))


def _spells_otherwise(encode: Callable[[str], list[int]]) -> bool:
    for word in _COMMON_WORDS:
        alone = encode(word)
        within = encode(f"a {word}")
        if within[len(within) - len(alone) :] != alone:
            return True
    return False


def lacks_space(stimulus: Stimulus, settings: ModelSettings) -> bool:
    """Whether the target is a word or a name on its own, with none of a prompt before it.

    A sentence stays as it is written, since a model has seen texts start without a space.
    """
    text = stimulus.text or ""
    prompt = (stimulus.image and settings.image_prompt) or settings.prompt or "{text}"
    target = text[slice(*stimulus.span)] if stimulus.span else text
    if not text[:1].strip() or target.strip() != text.strip() or not prompt.startswith("{text}"):
        return False
    if unicodedata.name(text[0], "").startswith(SCRIPTS_WITHOUT_SPACES):
        return False
    n_words = len(text.split())
    has_final_stop = re.search(r"[.!?]\W*$", text) is not None
    return n_words == 1 or (n_words <= _MOST_WORDS_IN_A_NAME and not has_final_stop)

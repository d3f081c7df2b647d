"""What the `concepts` study reads, made up: a data folder in Pereira's layout and a cache of tiny models."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from alignbase.compute.models import registry
from alignbase.studies import BUILT_IN
from tests.pereira_files import atlas_columns, write_participant
from tests.tiny_models import REGISTRY_ARCHITECTURES, build_in_hub_cache, write_regions

NETWORKS = ("languageLH", "languageRH", "visual")
CONDITIONS = ("sentence", "picture")
PARTICIPANTS = ["P01", *(f"M{number:02}" for number in (*range(1, 11), *range(13, 18)))]
WORDS = sorted((BUILT_IN / "published/concepts_words.txt").read_text().lower().split()[::8])
SENTENCES = ("The {} is in the sea.", "A dog was to {}, and a party.")
VLMS = ("CLIP", "ALIGN", "LXMERT", "VisualBERT", "IDEFICS2", "LLaVA")
LANGUAGE_MODELS = ("Mistral", "Llama3", "BERT")
MODELS = (*VLMS, *LANGUAGE_MODELS, "GloVe")


@dataclass(frozen=True)
class Data:
    """`responses` is participants × WORDS × voxels for each condition, and `glove` WORDS × features."""

    folder: Path
    responses: dict
    glove: np.ndarray

    def pictures(self, word):
        return [self.folder / "pereira" / picture_path(word, number) for number in (1, 2)]


def picture_path(word, number):
    return f"stimuli/images/{word.title()}/{word}_{number}.jpg"


def write_data(folder):
    """Each file has its own order of words. GloVe and the pictures carry some of the responses."""
    random, pereira = np.random.default_rng(0), folder / "pereira"
    responses = {}
    for condition in CONDITIONS:
        people = []
        for participant in PARTICIPANTS:
            order = random.permutation(len(WORDS))
            path = pereira / f"original/{participant}/data_180concepts_{condition}s.mat"
            examples = write_participant(path, [WORDS[row] for row in order], random.integers(2**32))
            people.append(examples[order.argsort()])
        responses[condition] = np.stack(people)
    data = Data(folder, responses, np.hstack([*responses["sentence"][:4], *responses["picture"][:4]]))

    (pereira / "stimuli_180concepts.txt").write_text("".join(f"{word}\n" for word in WORDS))
    write_table(
        pereira / "screen_sentences.csv",
        ["Concept", "Sentence_Screen", "Word_Start", "Word_End"],
        [
            (word.title(), frame.format(word), frame.index("{"), frame.index("{") + len(word))
            for word in random.permutation(WORDS)
            for frame in SENTENCES
        ],
    )
    # The spans of this file belong to its sentences, and must not be applied to the word.
    write_table(
        pereira / "concepts_with_start_end_idxs.csv",
        ["concepts", "image_paths", "sentences", "start", "end"],
        [
            (word, picture_path(word, number), f"His {word}.", 4, 4 + len(word))
            for word in reversed(WORDS)
            for number in (1, 2)
        ],
    )
    seen = np.hstack(responses["picture"][:, :, atlas_columns("visual")])
    for word, voxels in zip(WORDS, seen, strict=True):
        for path in data.pictures(word):
            path.parent.mkdir(parents=True, exist_ok=True)
            pixels = 128 + 50 * voxels[:192] + 20 * random.normal(size=192)
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8).reshape(8, 8, 3)).resize((48, 40)).save(path)
    write_regions(pereira / "regions.npz", [path.name for word in WORDS for path in data.pictures(word)])

    # Like the real file, this one tells cases apart and has tokens that hold spaces.
    decoys = [*(word.title() for word in WORDS), ". . ."]
    vectors = np.vstack([random.normal(size=(len(decoys), data.glove.shape[1])), data.glove])
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(decoys + WORDS, vectors, strict=True)]
    (folder / "glove").mkdir()
    (folder / "glove/glove.840B.300d.txt").write_text("\n".join(lines) + "\n")
    return data


def write_table(path, header, rows):
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])


def write_hub_cache(folder):
    """A tiny model under each of the paper's repository names. Returns their folders."""
    snapshots = {}
    for seed, name in enumerate((*VLMS, *LANGUAGE_MODELS)):
        weights = registry()[name]["weights"]
        snapshots[name] = build_in_hub_cache(REGISTRY_ARCHITECTURES[name], folder, weights, seed)
    for path in snapshots["VisualBERT"].glob("tokenizer*"):
        path.unlink()  # as in the real repository
    return snapshots

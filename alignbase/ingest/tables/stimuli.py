"""What models are shown: a table of texts, pictures, sounds or clips, a word list, or a folder of files."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from alignbase.errors import ColumnsError, InputError, listing
from alignbase.ingest.files import MAX_TABLE_BYTES, natural_key, reading
from alignbase.ingest.films import film_facts
from alignbase.ingest.labels import checked_labels
from alignbase.ingest.tables.text_tables import Row, read_labels, read_table
from alignbase.labelled.items import FILM_SUFFIXES, PICTURE_SUFFIXES, SOUND_SUFFIXES, Stimulus, item_key

_TARGET_COLUMNS = ("start", "end", "word")
_SHOWN_COLUMNS = ("text", "image", *_TARGET_COLUMNS)
SOUND_COLUMNS = ("audio", "onset", "offset")
COLUMNS = ("item", *_SHOWN_COLUMNS, *SOUND_COLUMNS, "film")
_TIMES = [
    form.format(word)
    for word in ("start", "end", "begin", "stop", "onset", "offset")
    for form in ("{}", "{} time", "{} s", "{} (s)", "{} sec", "{} ms", "{} (ms)")
] + ["tmin", "tmax", "xmin", "xmax"]
_FRAME_SECONDS = 0.1
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def read_stimuli(
    path: Path, columns: Mapping[str, str] | None = None, *, locate: Callable[[str], Path] | None = None
) -> list[Stimulus]:
    """The stimuli in the file's order. A stimulus whose `span` is None is its whole text.

    A table has the columns item, text and/or image, and either start and end or word to mark a target
    word; or item and audio, with onset and offset to mark a time span; or item and film. `columns` maps these
    names to the file's. Pictures and sounds are found beside the table, or by `locate`.
    """
    if path.is_dir():
        if columns:
            raise InputError(f"{path} is a folder, so `columns` does not apply.")
        return _folder(path)
    if path.suffix.lower() == ".txt" and not columns and not _has_tabs(path):
        return word_stimuli(read_labels(path))

    try:
        rows = read_table(path, required=["item"], optional=COLUMNS[1:], columns=columns)
    except ColumnsError as error:
        remedy = 'Say which is which in `columns`, as in: columns = { item = "Concept", text = "Sentence" }.'
        raise ColumnsError(f"{error} {remedy}") from error
    present = set(rows[0].cells)
    # A transcript beside each sound makes a table of texts, unless `columns` asks for the sounds.
    is_heard = "audio" in present and ("audio" in (columns or {}) or not present & {"text", "image"})
    is_watched = "film" in present and ("film" in (columns or {}) or not present & {"text", "image", "audio"})
    if is_watched:
        return _clips(path, rows, columns or {}, locate or (lambda name: path.parent / name))
    if not present & {"text", "image", "audio"}:
        raise ColumnsError(
            f"{path} has no column 'text' or 'image' (or 'audio' or 'film'). Name one in `columns`; "
            f'to show the items themselves: columns = {{ text = "{(columns or {}).get("item", "item")}" }}.'
        )
    if not is_heard and ("start" in present) != ("end" in present):
        raise InputError(f"{path} needs both 'start' and 'end' to mark a target word, but has only one.")
    for row in rows:
        if not row["item"]:
            raise InputError(f"{path}, line {row.line}: the item is empty.")
        if not (row["audio"] if is_heard else row["text"] or row["image"]):
            lacking = "audio" if is_heard else "text and no image"
            raise InputError(f"{path}, line {row.line}: item {row['item']!r} has no {lacking}.")
    _check_all_used(path, rows, columns or {}, is_heard)
    checked_labels(path, list(dict.fromkeys(row["item"] for row in rows)))
    locate = locate or (lambda name: path.parent / name)
    if is_heard:
        return _sounds(path, rows, columns or {}, locate)

    marked = any(row[name] for row in rows for name in _TARGET_COLUMNS)
    if not marked and not any((columns or {}).get(name) == "" for name in _TARGET_COLUMNS):
        _refuse_unmarked_targets(path, rows, (columns or {}).get("item", "item"))
    images = _find_files(path, [row["image"] for row in rows], locate, "pictures")
    return [
        _plain(row["item"], row["text"], _span(path, row) if marked else None, image)
        for row, image in zip(rows, images, strict=True)
    ]


def word_stimuli(words: Sequence[str]) -> list[Stimulus]:
    """Each word as an item and its text."""
    return [_plain(word, word, None, None) for word in words]


def _check_all_used(path: Path, rows: Sequence[Row], columns: Mapping[str, str], is_heard: bool) -> None:
    """Refuse a column that `columns` names, or that has a known heading, if it would not be read."""
    # A column 'film' beside texts or pictures only says where they are from.
    filled = [name for name in COLUMNS if name != "film" and any(row[name] for row in rows)]
    if empty := [heading for name, heading in columns.items() if heading and name not in filled]:
        raise ColumnsError(f"{path}: `columns` names the column {empty[0]!r}, which is empty.")
    used: Sequence[str]
    if is_heard:
        kind, used = "sounds", SOUND_COLUMNS
    elif "text" in filled:
        kind, used = "texts", _SHOWN_COLUMNS
    else:
        kind, used = "pictures", ("image",)
    if is_heard:  # `columns` has chosen the sounds over the texts or pictures beside them
        filled = [name for name in filled if name in columns or name not in _SHOWN_COLUMNS]
    headings = {name: columns.get(name, name) for name in filled}
    read = {item_key(headings[name]) for name in ("item", *used) if name in filled}
    if unused := [name for name in filled if item_key(headings[name]) not in read]:
        setting = ", ".join(f'{name} = ""' for name in unused)
        hearing = ' To hear the sounds instead, set audio = "audio".' if "audio" in unused else ""
        raise ColumnsError(
            f"{path} is read as a table of {kind}, on which {listing(headings[name] for name in unused)} "
            f"would have no effect. To read it all the same, set {setting} in `columns`.{hearing}"
        )


def _plain(item: str, text: str, span: tuple[int, int] | None, image: Path | None) -> Stimulus:
    """Normalise accents and no-break spaces, which would give a model other tokens."""

    def clean(part: str) -> str:
        return unicodedata.normalize("NFC", part).replace("\u00a0", " ")

    span = span and (len(clean(text[: span[0]])), len(clean(text[: span[1]])))
    return Stimulus(item, clean(text) or None, span, image)


def _has_tabs(path: Path) -> bool:
    """Excel saves a tab-separated table as .txt."""
    with reading(path, "a word list", MAX_TABLE_BYTES), path.open(encoding="utf-8-sig") as stream:
        return any("\t" in line.strip() for line in stream)


def _refuse_unmarked_targets(path: Path, rows: Sequence[Row], item_column: str) -> None:
    """Refuse sentences that hold their item unmarked, since word and sentence give other results."""
    longer = [row for row in rows if row["text"] and item_key(row["text"]) != item_key(row["item"])]
    around = [row for row in longer if _occurrences(row["item"], row["text"])]
    if 2 * len(around) > len(longer):
        raise ColumnsError(
            f"{path}, line {around[0].line}: {around[0]['text']!r} contains its item, but no target word is "
            f'marked. In `columns`, set word = "{item_column}" (or start and end) to embed that word in its '
            'context, or word = "" to embed the whole text.'
        )


def _inside_word(text: str, position: int) -> bool:
    """Whether a boundary before text[position] would cut a word."""
    return 0 < position < len(text) and all(
        unicodedata.category(character)[0] in "LMN"
        and not unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)
        for character in text[position - 1 : position + 1]
    )


def _occurrences(word: str, text: str) -> list[tuple[int, int]]:
    spellings = {word, unicodedata.normalize("NFC", word), unicodedata.normalize("NFD", word)}
    spans = {
        match.span()
        for spelling in spellings
        for match in re.finditer(re.escape(spelling), text, re.IGNORECASE)
    }
    return sorted(span for span in spans if not any(_inside_word(text, edge) for edge in span))


def _span(path: Path, row: Row) -> tuple[int, int] | None:
    """The target's place in the stripped text, in a table that marks targets."""
    where, text, word = f"{path}, line {row.line}, item {row['item']!r}", row["text"], row["word"]
    if row["start"] or row["end"]:
        return _given_span(where, row)
    if not word:
        if text and len(text.split()) > 1 and item_key(text) != item_key(row["item"]):
            raise InputError(f"{where}: other rows mark a target word, but {text!r} has none.")
        return None
    if not text:
        return None
    spans = _occurrences(word, text)
    if not spans:
        raise InputError(f"{where}: {word!r} is not a whole word of {text!r}.")
    if len(spans) > 1:
        raise InputError(f"{where}: {word!r} occurs {len(spans)} times in {text!r}. Give start and end.")
    return spans[0]


def _given_span(where: str, row: Row) -> tuple[int, int]:
    written, text = row.cells.get("text", ""), row["text"]
    indent = len(written) - len(written.lstrip())
    edges = []
    for name in ("start", "end"):
        if not (number := re.fullmatch(r"(\d{1,9})([.,]0{1,2})?", row[name])):
            raise InputError(f"{where}: {name} must be a whole number from 0 up, but is {row[name]!r}.")
        edges.append(int(number[1]) - indent)
    start, end = edges
    given = f"{where}: start {row['start']} and end {row['end']}"
    rule = "Count characters from 0, and end just past the word."
    if not 0 <= start < end <= len(text):
        raise InputError(f"{given} mark nothing within {written!r}. {rule}")
    target = text[start:end]
    if row["word"]:
        # Naming the target is also how to ask for part of a word.
        if item_key(target) != item_key(row["word"]) or target != target.strip():
            raise InputError(f"{given} mark {target!r} in {text!r}, but the word is {row['word']!r}. {rule}")
        return start, end
    ragged = target != target.strip() or (
        (target[-1] in '.,;:!?"”' or target[0] in '"“') and item_key(target) != item_key(row["item"])
    )
    if (ragged and target != text) or _inside_word(text, start) or _inside_word(text, end):
        raise InputError(
            f"{given} mark {target!r} in {text!r}, which is not a whole word. {rule} "
            "If this is meant, repeat it in a 'word' column."
        )
    return start, end


def _sounds(
    path: Path, rows: Sequence[Row], columns: Mapping[str, str], locate: Callable[[str], Path]
) -> list[Stimulus]:
    """Times that went unread would give every item its whole file, so any sign of them is refused."""
    remedy = 'Name the seconds, as in columns = { onset = "start", offset = "end" }'
    if not {"onset", "offset"} & {*rows[0].cells, *columns}:
        others = read_table(
            path, required=["audio"], optional=_TIMES, columns={"audio": columns.get("audio", "audio")}
        )
        if times := [name for name in _TIMES if name in others[0].cells]:
            raise ColumnsError(
                f'{path} has the column {times[0]!r}. {remedy}, or set onset = "" for whole files.'
            )
    sounds = _find_files(path, [row["audio"] for row in rows], locate, "sounds")
    stimuli = [
        Stimulus(x["item"], audio=file, seconds=_seconds(path, x))
        for x, file in zip(rows, sounds, strict=True)
    ]
    first: dict[Path | None, str] = {}
    for each in (each for each in stimuli if each.seconds is None and "onset" not in columns):
        if (other := first.setdefault(each.audio, each.item)) != each.item:
            raise ColumnsError(f"{path}: {other!r} and {each.item!r} are both all of {each.audio}. {remedy}.")
    return stimuli


def _clips(
    path: Path, rows: Sequence[Row], columns: Mapping[str, str], locate: Callable[[str], Path]
) -> list[Stimulus]:
    if unused := [
        name
        for name, heading in columns.items()
        if heading and name not in ("item", "film", "onset", "offset")
    ]:
        raise ColumnsError(
            f"{path} is read as a table of films, on which {listing(unused)} in `columns` has no effect."
        )
    for row in (row for row in rows if not (row["item"] and row["film"])):
        raise InputError(f"{path}, line {row.line}: a clip needs an item and a film.")
    if "onset" not in columns and any(row["start"] or row["end"] for row in rows):
        raise ColumnsError(
            f'{path} has times. Name them, as in columns = {{ onset = "start", offset = "end" }}.'
        )
    checked_labels(path, list(dict.fromkeys(row["item"] for row in rows)))
    films = _find_files(path, [row["film"] for row in rows], locate, "films")
    return [
        _clip(row["item"], film, _seconds(path, row)) for row, film in zip(rows, films, strict=True) if film
    ]


def _clip(item: str, film: Path, seconds: tuple[float, float] | None = None) -> Stimulus:
    duration = film_facts(film).seconds
    if seconds and seconds[1] > duration + _FRAME_SECONDS:
        raise InputError(
            f"Item {item!r}: its span, {seconds[0]:g} to {seconds[1]:g} s, lies past the end of {film} at "
            f"{duration:.2f} s. Give onset and offset in seconds."
        )
    return Stimulus(item, film=film, seconds=seconds or (0, duration))


def _seconds(path: Path, row: Row) -> tuple[float, float] | None:
    if not (row["onset"] or row["offset"]):
        return None
    try:
        onset, offset = (float(row[name].replace(",", ".")) for name in ("onset", "offset"))
        if 0 <= onset < offset < float("inf"):
            return onset, offset
    except ValueError:
        pass
    raise InputError(
        f"{path}, line {row.line}, item {row['item']!r}: onset {row['onset']!r} and offset {row['offset']!r} "
        "must both be seconds from the start of the file, the onset first."
    )


def _find_files(
    path: Path, names: Sequence[str], locate: Callable[[str], Path], noun: str
) -> list[Path | None]:
    found = {name: locate(name.replace("\\", "/")) for name in dict.fromkeys(names) if name}
    if missing := [name for name, file in found.items() if not file.is_file()]:
        raise InputError(
            f"{path}: {len(missing):,} of its {len(found):,} {noun} are missing: {listing(missing)}. "
            f"The first was looked for at {found[missing[0]]}."
        )
    return [found.get(name) for name in names]


def _visible(folder: Path) -> list[Path]:
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
    return sorted(entries, key=lambda entry: (natural_key(entry.stem), entry.name))


def _files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    return [entry for entry in _visible(folder) if entry.suffix.lower() in suffixes and not entry.is_dir()]


def _folder(folder: Path) -> list[Stimulus]:
    pictures = _files_by_item(folder, PICTURE_SUFFIXES, "picture")
    sounds = _files_by_item(folder, SOUND_SUFFIXES, "sound")
    if pictures and sounds:
        raise InputError(
            f"{folder} has both pictures ({pictures[0][1].name}) and sounds ({sounds[0][1].name}). Give each "
            "kind a folder of its own, or list the files that you mean in a table."
        )
    if pictures:
        return [Stimulus(item, image=picture) for item, picture in pictures]
    if sounds:
        return [Stimulus(item, audio=sound) for item, sound in sounds]
    if films := _files_by_item(folder, FILM_SUFFIXES, "film"):
        return [_clip(item, film) for item, film in films]
    raise InputError(
        f"{folder} has no pictures ({', '.join(PICTURE_SUFFIXES)}), sounds ({', '.join(SOUND_SUFFIXES)}) or "
        f"films ({', '.join(FILM_SUFFIXES)})."
    )


def _files_by_item(folder: Path, suffixes: Sequence[str], noun: str) -> list[tuple[str, Path]]:
    loose = _files(folder, suffixes)
    grouped = {entry.name: _files(entry, suffixes) for entry in _visible(folder) if entry.is_dir()}
    if loose and any(grouped.values()):
        raise InputError(
            f"{folder} has {noun}s both in it ({loose[0].name}) and in subfolders. "
            f"Keep either one {noun} for each item or one subfolder for each item."
        )
    if not loose and not any(grouped.values()):
        return []
    if not loose and (empty := [name for name, files in grouped.items() if not files]):
        raise InputError(f"{folder} has a subfolder for each item, but no {noun}s in {listing(empty)}.")
    groups = [(file.stem, [file]) for file in loose] or list(grouped.items())
    items = checked_labels(folder, [name for name, _ in groups])
    return [(item, file) for item, (_, files) in zip(items, groups, strict=True) for file in files]

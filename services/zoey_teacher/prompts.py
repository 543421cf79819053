"""What a live teacher is asked: the user's prompts, or built-in ones that do not repeat."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

from zoey.errors import InputError
from zoey.inputs.files import Files

MOST_PROMPTS = 10_000_000

_TOPICS = """volcanoes, bread baking, the printing press, sleep, inflation, jazz, coral reefs, chess, vaccines, bridges,
    the Silk Road, weather forecasting, beekeeping, contract law, black holes, gardening, railways, memory, elections,
    sorting algorithms, photography, the immune system, glaciers, opera, small businesses, ancient Egypt, football,
    batteries, grief, libraries, migration, cheese, probability, city planning, whales, the telephone, friendship,
    databases, rivers, poetry, taxes, the Moon, childhood, climate change, carpentry, translation, insurance, fungi,
    the Roman Republic, marathons, electricity, film editing, honesty, deserts, genetics, tea, journalism, sailing,
    prime numbers, hospitals, folk tales, recycling, the Renaissance, computer networks, parenting, birdsong, trade,
    architecture, nutrition, maps, the theatre, earthquakes, job interviews, encryption, farming, dreams, museums,
    aviation, the French Revolution, statistics, pets, textiles, democracy, forests, video games, first aid, clocks,
    philosophy of mind, street markets, chemistry, mountaineering, banking, dance, evolution, public transport,
    mythology, robotics, old age, spices, human rights, telescopes, advertising, the Mongol Empire, plumbing, learning
    a language, solar power, crime fiction, the water cycle, negotiation, painting, software testing, bicycles,
    festivals, archaeology, moving house, geometry, fishing, leadership, epidemics"""
_FORMS = """an encyclopedia article, a short story, a dialogue between two friends, a step-by-step guide, a news report,
    a personal letter, a lecture, a persuasive essay, a list of questions and answers, a diary entry, a book review,
    an interview, a chapter of a textbook, a travel piece, a debate, a case study, a speech, a work email, a history,
    a scene from a play, a blog post, a set of exercises with solutions, a fable, a technical report"""
_READERS = """children, teenagers, university students, experts, busy managers, retired people, sceptics, newcomers,
    teachers, engineers, artists, travellers, parents, policy makers, hobbyists, readers a century from now"""
_MANNERS = """plain and direct, warm, formal, witty, vivid, full of examples, careful about numbers, critical,
    enthusiastic, reflective, practical, detailed and long"""
# A prime above the number of prompts, so that stepping by it visits each once.
_STRIDE = 2**61 - 1


def _items(text: str) -> list[str]:
    return " ".join(text.split()).split(", ")


class BuiltIn:
    """Every combination once, in an order that depends on `salt`, so that two teachers differ."""

    def __init__(self, salt: int) -> None:
        self._salt, self._parts = salt, [_items(text) for text in (_TOPICS, _FORMS, _READERS, _MANNERS)]
        self._sizes = [*map(len, self._parts), len(self._parts[0]) - 1]

    def __len__(self) -> int:
        return math.prod(self._sizes)

    def __getitem__(self, number: int) -> str:
        rest, picks = (self._salt + number * _STRIDE) % len(self), []
        for size in self._sizes:
            rest, pick = divmod(rest, size)
            picks.append(pick)
        topic, form, readers, manner = (part[pick] for part, pick in zip(self._parts, picks, strict=False))
        other = self._parts[0][(picks[0] + 1 + picks[-1]) % self._sizes[0]]
        return f"Write {form} about {topic}, for {readers}. Bring in {other} where it fits. Make it {manner}."


def read_prompts(path: Path) -> Sequence[str]:
    """A prompt a line, or a record of JSON Lines with its text in `text`."""
    every = itertools.chain.from_iterable(map(Files(path, lines=True).documents, Files(path).listing()))
    documents = itertools.islice(every, MOST_PROMPTS + 1)
    if len(prompts := ["".join(document.parts) for document in documents]) > MOST_PROMPTS:
        raise InputError(f"{path} has over {MOST_PROMPTS:,} prompts; share them among teachers")
    if not any(prompt.strip() for prompt in prompts):
        raise InputError(f"{path} holds no prompts; write one a line")
    return [prompt for prompt in prompts if prompt.strip()]

"""What does each head of the dense map add? Turn one off at a time, and measure VSA-PPL on held-out text."""

from pydoc_data.topics import topics

import zoey
from zoey.memory.dense import HEADS

LEARNT = [topics[name] for name in ("assignment", "calls", "comparisons")]
HELD_OUT = [topics["exceptions"]]


def trained(settings: dict[str, int]) -> zoey.Organism:
    model = zoey.Organism(size=None, config=settings)
    model.train(LEARNT)
    return model


if __name__ == "__main__":
    print(f"{'':12} VSA-PPL")
    whole = trained({})
    print(f"{'all heads':12} {whole.eval(HELD_OUT).perplexity:7,.0f}")
    print(f"{'no probe':12} {whole.eval(HELD_OUT, probe=False).perplexity:7,.0f}")
    for head in HEADS:
        print(f"{'no ' + head:12} {trained({f'heads.{head}': 0}).eval(HELD_OUT).perplexity:7,.0f}")

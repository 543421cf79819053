"""Put a program of your own into the swarm, and watch its scores."""

from pydoc_data.topics import topics

import numpy as np

import zoey

# Bind the target to the context and unbind it again. That is only a copy, which is all that a sighted agent needs.
PROGRAM = "a = bind_add(tgt, ctx); out = unbind_add(a, ctx)"
AGENT = 5

if __name__ == "__main__":
    model = zoey.Organism(size=None, config={"mutation.weak": 0})
    model.classic.swarm.replace(AGENT, PROGRAM)
    reports: list[zoey.StepReport] = []
    model.train(topics.values(), on_step=reports.append, blind=True)

    print(PROGRAM)
    for name, each in (("sighted", [r.scores for r in reports]), ("blind", [r.blind_scores or [] for r in reports])):
        means = np.mean(each, axis=0)
        print(f"{'ours, ' + name:20} {means[AGENT]:5.2f}")
        print(f"{'the others, ' + name:20} {np.delete(means, AGENT).mean():5.2f}")

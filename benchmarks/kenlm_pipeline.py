"""What a user of KenLM would write, on all cores, for `speed.py` to time as a whole process.

kenlm_pipeline.py ids TEXT.jsonl IDS.txt    the input of lmplz
kenlm_pipeline.py score TEXT.jsonl TRIE     each record with its perplexity, on stdout
"""

import json
import multiprocessing
import sys
from pathlib import Path

import kenlm

from zoey.text.builtin import GPT2

task, source, target = sys.argv[1:]
encode, names = GPT2.tiktoken.encode_ordinary, [str(token) for token in range(GPT2.size)]
model = kenlm.Model(target) if task == "score" else None


def work(line: str) -> str:
    record = json.loads(line)
    ids = encode(record["text"])
    sentence = " ".join([names[token] for token in ids])
    if not model:
        return sentence + "\n"
    return json.dumps(record | {"perplexity": 10 ** (-model.score(sentence) / (len(ids) + 1))}) + "\n"


lines = Path(source).read_text().splitlines()
with multiprocessing.get_context("fork").Pool() as pool, sys.stdout if model else Path(target).open("w") as output:
    output.writelines(pool.imap(work, lines, max(len(lines) // 64, 1)))

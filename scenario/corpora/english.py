"""Prints the text that the English library is trained on. See ../library/SOURCES.md.

Usage: english.py words|sentences DATASET.json WORDLIST
"""

import json
import re
import sys
import zlib
from pathlib import Path

CHAT_WORDS = """i i'm i've i'd i'll haha hahaha lol ok okay yeah yep nope hmm oh wow gonna wanna
    kinda idk btw tv online email website internet app apps monday tuesday wednesday thursday
    friday saturday sunday english spanish french german christmas"""
CHAT = set(CHAT_WORDS.split())
# The speakers' own circumstances, which would mark every message as theirs.
LOCAL = re.compile(
    r"\b(chit|chat\w*|prompts?|bots?|points|leaderboard|missions?|ward|temple|prizes?|alexa)\b"
)
# Some speakers sent generated text.
FILLER = re.compile(r"^The \w+ \w+ \w+ \w+ly\.$|\b(\w+) \1 \1\b")
SHAPE = re.compile(r"[A-Za-z']+(,? [A-Za-z']+){0,24}[.?!]?")
WORD = re.compile(r"[A-Za-z]+(?:'[A-Za-z]+)?")
SENTENCE_SHARE = 0.1

kind, dataset, wordlist = sys.argv[1:]
patterns = Path(__file__).with_name("left-out.txt").read_text().split()
left_out = re.compile("|".join(patterns))
# Proper names have a capital in the list, so this drops them.
common = {word for word in Path(wordlist).read_text().split() if word.islower() and len(word) > 1}
known = {word for word in common | CHAT | {"a"} if not left_out.fullmatch(word)}

conversations = json.loads(Path(dataset).read_text()).values()
messages = (message["text"] for c in conversations for turn in c["messages"] for message in turn)
sentences = (s for m in messages for s in re.split(r"(?<=[.?!]) +|\n", m.replace("’", "'").strip()))
for number, sentence in enumerate(sentences):
    if FILLER.search(sentence):
        continue
    words = WORD.findall(sentence)
    if kind == "words":
        print(*(word for word in words if word.lower() in known))
    elif (
        SHAPE.fullmatch(sentence)
        and all(word.lower() in known for word in words)
        and all(word.islower() or word.lower() in CHAT for word in words[1:])
        and not LOCAL.search(sentence.lower())
        and zlib.crc32(str(number).encode()) < SENTENCE_SHARE * 2**32
    ):
        print(sentence)

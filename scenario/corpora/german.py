"""Prints the text that the German library is trained on. See ../library/SOURCES.md.

Usage: german.py FOLDER, which is chatterbot_corpus/data/german
"""

import re
import sys
from pathlib import Path

texts = [Path(__file__).with_name("german-chat.txt").read_text()]
# The other files are about robots, history and films, with quotations and real names.
for name in ["conversations", "greetings", "health"]:
    dialogues = Path(sys.argv[1], f"{name}.yml").read_text().split("conversations:\n")[1]
    unfolded = dialogues.replace("\n    ", " ")
    texts.append(re.sub(r"(?m)^[- ] - ", "", unfolded))
for sentence in re.split(r"(?<=[.?!]) +|\n", "\n".join(texts)):
    if sentence and not re.search(r"Roboter|YOLO|only|Organismus|stirbt|!\.", sentence):
        print(sentence)

# German words and sentences. SOURCES.md says where the counts come from.
version: 1
content:
  word: { dictionary: german/words.model }
  sentence: { ngram: { model: german/sentences.model, max_words: 60 } }
  message: { repeat: { times: { weighted: { 1: 80, 2: 15, 3: 5 } }, of: { ref: sentence }, join: " " } }
  paragraph: { repeat: { times: "${int(3, 8)}", of: { ref: sentence }, join: " " } }

# Vocabularies of subjects, with weights that fall by rank.
version: 1
content:
  finance: { dictionary: topics/finance.tsv }
  sport: { dictionary: topics/sport.tsv }
  technology: { dictionary: topics/technology.tsv }
  health: { dictionary: topics/health.tsv }
  travel: { dictionary: topics/travel.tsv }
  support: { dictionary: topics/support.tsv }
  food: { dictionary: topics/food.tsv }
  weather: { dictionary: topics/weather.tsv }
  name: { choice: [finance, sport, technology, health, travel, support, food, weather] }
  word: { choice: [{ ref: finance }, { ref: sport }, { ref: technology }, { ref: health }, { ref: travel }, { ref: support }, { ref: food }, { ref: weather }] }
  tagged:
    choice:
      - record: { topic: finance, text: { repeat: { times: "${int(3, 8)}", of: { ref: finance }, join: " " } } }
      - record: { topic: sport, text: { repeat: { times: "${int(3, 8)}", of: { ref: sport }, join: " " } } }
      - record: { topic: technology, text: { repeat: { times: "${int(3, 8)}", of: { ref: technology }, join: " " } } }
      - record: { topic: health, text: { repeat: { times: "${int(3, 8)}", of: { ref: health }, join: " " } } }
      - record: { topic: travel, text: { repeat: { times: "${int(3, 8)}", of: { ref: travel }, join: " " } } }
      - record: { topic: support, text: { repeat: { times: "${int(3, 8)}", of: { ref: support }, join: " " } } }
      - record: { topic: food, text: { repeat: { times: "${int(3, 8)}", of: { ref: food }, join: " " } } }
      - record: { topic: weather, text: { repeat: { times: "${int(3, 8)}", of: { ref: weather }, join: " " } } }

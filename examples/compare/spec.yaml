# A small simulated programme, for `ata compare` and `ata study`. simulate.py wrote its bank, forms and responses.
bank: {items: items.csv, model: rasch}
forms: 2
length: 40
cut: 0.2
population: {mean: 0.8, sd: 0.9}
rules:
  - {count: items, by: cognitive, bounds: {Recall: 9, Application: 19, Analysis: 12}}
  - {mean: p_value, min: 0.66, max: 0.67}
  - {sum: seconds, max: 2400}

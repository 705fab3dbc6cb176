# More forms than the simulated bank has Ethics items for. `ata build` explains, and offers mends.
bank: {items: items.csv, model: rasch, where: status == 'active'}
forms: 8
length: 100
cut: 0.2
rules:
  - {count: items, by: competency, bounds: {Ethics: 20, Diagnosis: 30}}
  - {count: items, by: key, min: 18}

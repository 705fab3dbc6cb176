# A simulated state reading test: three forms of five passages, with 3PL and GPCM items and three cuts.
bank: {items: items.csv, D: 1.7}  # the file has a model column
forms: 3
length: 35
cut: {Basic: -0.8, Proficient: 0.2, Advanced: 1.2}
sets: {column: passage, items: [6, 8], max_uses: 1}
parallel:
  expected_score: {at: cut, within: 1.0}
population: {mean: 0, sd: 1}
scale: {through: [[Basic, 620], [Proficient, 650], [Advanced, 700]], lowest: 450, highest: 850, pin_ends: true}
scoring: {domains: strand}
rules:
  - {name: Passages, count: sets, min: 5, max: 5}
  - {name: Genre, count: sets, by: genre, bounds: {Literary: [2, 3], Informational: [2, 3], Poetry: [0, 1]}}
  - {name: Item type, count: items, by: type, bounds: {MC: 30, CR: 5}}
  - name: Strand
    count: items
    by: strand
    bounds: {Key ideas: [12, 14], Craft: [8, 10], Integration: [6, 8], Language: [5, 7]}
  - {name: Depth of knowledge, count: items, by: dok, bounds: {1: [5, 9], 2: [15, 20], 3: [8, 12]}}
  - {name: Key balance, count: items, by: key, min: 7, max: 9}
  - {name: Testing time in seconds, sum: seconds, max: 3100}

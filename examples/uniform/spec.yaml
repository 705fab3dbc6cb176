# A form for each candidate, from the simulated licensure bank: all as informative, and all with one pass mark.
bank: {items: ../licensure/items.csv, model: rasch, where: status == 'active'}
forms: max
length: 40
cut: 0.2
sets: {column: case_id}
reuse: {max_overlap: 8}
parallel: {raw_cut: same}
population: {mean: 1.0, sd: 0.7}
scale: {through: [[cut, 400], [1.2, 520]], lowest: 100, highest: 900}
rules:
  - {information: cut, min: 8.4, max: 8.8}
  - {information: 1.5, min: 6.0, max: 6.6}
  - name: Competency
    count: items
    by: competency
    bounds: {Diagnosis: 13, Treatment: 10, Science: 7, Prevention: 4, Communication: 3, Ethics: 3}
  - {name: Key balance, count: items, by: key, min: 6, max: 10}
  - {name: Testing time in seconds, sum: seconds, max: 2600}
  - {enemies: enemies}

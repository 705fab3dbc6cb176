# A design still to be chosen, on the simulated licensure bank. Its rules are shares and means, so they suit any length.
bank: {items: ../licensure/items.csv, model: rasch, where: status == 'active'}
forms: 6
length: 150
cut: 0.2
population: {mean: 1.0, sd: 0.7}
rules:
  - name: Competency
    count: items
    by: competency
    bounds: {Diagnosis: [30%, 34%], Treatment: [24%, 28%], Science: [16%, 20%], Prevention: [8%, 12%],
             Communication: [6%, 10%], Ethics: [5%, 8%]}
  - {name: Images, count: items, where: image == 1, min: 10%}
  - {name: Mean p-value, mean: p_value, min: 0.66, max: 0.70}
  - {name: Enemies, enemies: enemies}

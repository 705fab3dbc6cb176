# A simulated medical licensure programme: four forms of 200 Rasch items from a simulated bank of 2,400.
bank:
  items: items.csv
  model: rasch
  where: status == 'active'
forms: 4
length: 200
cut: 0.2
sets: {column: case_id, items: all}  # a clinical case comes with all its items
parallel:
  expected_score: {at: [-1, cut, 1, 2], within: 0.5}
  raw_cut: same
population: {mean: 1.0, sd: 0.7}
scale: {through: [[cut, 400], [1.2, 520]], lowest: 100, highest: 900}
scoring: {domains: competency}
rules:
  - name: Organ system
    count: items
    by: system
    bounds: {Cardiovascular: 28, Respiratory: 24, Digestive: 22, Nervous: 22, Musculoskeletal: 20, Endocrine: 18,
             Renal: 16, Reproductive: 16, Blood: 12, Behavioural: 12, Skin: 10}
  - name: Competency
    count: items
    by: competency
    bounds: {Diagnosis: 64, Treatment: 52, Science: 36, Prevention: 20, Communication: 16, Ethics: 12}
  - name: Discipline
    count: items
    by: discipline
    bounds: {Medicine: [56, 64], Family: [36, 44], Surgery: [26, 34], Paediatrics: [24, 32], Obstetrics: [18, 26],
             Psychiatry: [16, 24]}
  - name: Setting
    count: items
    by: setting
    bounds: {Clinic: [92, 100], Ward: [44, 52], Emergency: [36, 44], Home: [12, 20]}
  - name: Patient age
    count: items
    by: age
    bounds: {Child: [32, 40], Young adult: [40, 48], Adult: [68, 76], Older adult: [44, 52]}
  - name: Patient sex
    count: items
    by: sex
    bounds: {F: [92, 100], M: [88, 96], Not stated: [8, 16]}
  - name: Cognitive level
    count: items
    by: cognitive
    bounds: {Recall: [40, 48], Application: [92, 100], Analysis: [56, 64]}
  - {name: Key balance, count: items, by: key, min: 36, max: 44}
  - {name: Images, count: items, where: image == 1, min: 20, max: 28}
  - {name: Much exposed, count: items, where: exposures >= 3, max: 34}
  - {name: Weak discrimination, count: items, where: point_biserial < 0.1, max: 14}
  - {name: Hard items, count: items, where: b > 1, min: 16}
  - {name: Easy items, count: items, where: b < -1, min: 20}
  - {name: Paediatric clinic, count: items, where: "discipline == 'Paediatrics' and setting == 'Clinic'", min: 8}
  - {name: Care of older adults, count: items, where: "age == 'Older adult' and competency in ['Treatment', 'Prevention']", min: 12}
  - {name: Clinical cases, count: sets, min: 5, max: 9}
  - {name: Mean p-value, mean: p_value, min: 0.69, max: 0.70}
  - {name: Mean point-biserial, mean: point_biserial, min: 0.2}
  - {name: Mean difficulty, mean: b, by: competency, min: -0.5, max: 0.5}
  - {name: Testing time in seconds, sum: seconds, min: 12400, max: 12800}
  - {name: Reading load in words, sum: words, max: 18600}
  - {name: Information for strong candidates, information: 1.5, min: 30}
  - {name: Enemies, enemies: enemies}

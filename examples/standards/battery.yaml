parts:
  written: {range: [200, 800], weight: 0.6, reliability: 0.90, sd: 80, cut: 380}
  clinical: {range: [200, 800], weight: 0.4, reliability: 0.80, sd: 70, cut: 380}
method: weighted
rule: conjunctive
cut: 400

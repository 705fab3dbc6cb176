"""A small simulated bank and spec."""

BANK = """\
item_id,b,domain,key,seconds,case,enemies,status
007,-1.2,1.1,A,40,,,active
7,-0.8,1.10,B,55,,E1,active
q3,-0.5,NA,C,60,C1,,active
q4,-0.1,1.1,D,45,,E1|E2,active
q5,0.0,1.10,A,70,C1,,active
q6,0.2,NA,B,50,,E2,active
q7,0.4,1.1,C,65,,,active
q8,0.7,1.10,D,35,,,active
q9,1.1,NA,A,80,,,active
q10,1.5,1.1,B,45,,,active
q11,0.1,1.10,C,50,,,retired
q12,-0.3,1.10,D,52,,,active
"""

SPEC = """\
bank: {items: items.csv, model: rasch, where: status == 'active'}
forms: 2
length: 4
cut: 0.1
sets: {column: case, items: all}
population: {mean: 0.5, sd: 1}
scale: {through: [[cut, 400], [1.1, 500]], lowest: 200, highest: 600}
scoring: {domains: domain}
rules:
  - {count: items, by: domain, bounds: {1.1: [1, 2], 1.10: [1, 2], NA: 1}}
  - {sum: seconds, max: 240}
  - {enemies: enemies}
"""

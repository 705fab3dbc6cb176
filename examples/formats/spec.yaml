bank:
  items: content.csv
  parameters: run-prm.txt
  columns: {item_id: Accession}
  where: status == 'active'
length: 4
cut: 0
scale_id: free-d2ae2d373  # confirms that the cut is on this run's own scale

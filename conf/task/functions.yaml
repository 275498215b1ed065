# One function from one prompt, graded by valid and invalid inputs.
ids:
  - parse_size
  - expand_pages
  - compare_versions
  - free_slots
  - split_amount
  - split_query
  - build_order
  - justify_text
  - fill_template
  - add_workdays

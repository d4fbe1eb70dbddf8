# Give this after train_lesions.yaml, to train the two zone nnU-Nets in place of lesion members.
zone_imports:
  - $from zonehop.studies.members import SM4TZPZS
output_dir: out/zone-models
members: $SM4TZPZS
examples:
  _target_: zonehop.workflows.training.examples.ZoneExamples
  cases: "@cases"
run:
  - $@trainer.run()

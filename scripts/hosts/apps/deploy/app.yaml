application:
  title: zonehop
  description: Prostate gland, zones and suspected lesions from MRI. Research use only.
  version: 0.2.0
  inputFormats: [file]
  outputFormats: [file]

resources:
  cpu: 2
  gpu: 0
  memory: 4Gi

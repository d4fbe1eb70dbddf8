"""`zonehop listen`: a DICOM node that receives studies, segments them and sends the results on.

Its threads report on standard output, since standard error is muted while ITK decodes an image.
"""

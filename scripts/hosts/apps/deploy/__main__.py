"""`python APP -i DICOM_FOLDER -o OUT`."""

from app import run

from zonehop.workflows.exits import mistakes_as_sentences

with mistakes_as_sentences():
    run()

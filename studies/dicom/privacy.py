"""Who a study is of, and how that stays out of everything but the DICOM results.

No header text is searched for spellings of a name. Text leaves an identified study only if it is known to be harmless.
"""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass

from pydicom import Dataset

MR_WORD = re.compile(
    r"t[12]w?|pd|[te]se|fr?fse|fse|ep2d|epi|diff(usion)?|dwi|e?d?adc|trace[dw]?|calc|bval|b\d{1,4}|[23]d|fs|hr|dyn|dce"
    r"|tra(ns(verse)?)?|ax(ial)?|sag(ittal)?|cor(onal)?|obl(ique)?|loc(ali[sz]er)?|survey|scout|prostate?|pelvis"
    r"|apparent|coefficient|map|haste|space|cube|vista|blade|propeller|resolve|zoomit|focus|vibe|spair|stir",
    re.IGNORECASE,
)


@dataclass(frozen=True, repr=False)
class Identity:
    """What a study's headers say of the patient and the visit. With `is_removed`, these are pseudonyms."""

    patient_id: str = ""
    accession_number: str = ""
    study_date: str = ""
    name: str = ""
    birth_date: str = ""
    is_removed: bool = False

    @classmethod
    def of(cls, header: Dataset) -> Identity:
        """Read from any file of the study."""
        keywords = "PatientID", "AccessionNumber", "StudyDate", "PatientName", "PatientBirthDate"
        patient_id, accession_number, study_date, name, born = (str(header.get(k) or "").strip() for k in keywords)
        return cls(patient_id, accession_number, study_date, name, born, header.get("PatientIdentityRemoved") == "YES")

    def shown(self, description: str) -> str:
        """A series' description as outputs may hold it: for an identified patient, only its words of MR."""
        if self.is_removed:
            return description
        return re.sub(r"[^\W_]+", lambda word: word[0] if MR_WORD.fullmatch(word[0]) else "…", description)

    def removed_from(self, text: str) -> str:
        """A library's message without the header values that it may quote."""
        values = [self.patient_id, self.accession_number, self.birth_date, *self.name.split("^")]
        pattern = "|".join(re.escape(value) for value in values if len(value) > 2)
        return re.sub(pattern, "…", text) if pattern else text


def code_for(text: str, length: int = 10) -> str:
    """A name that says nothing of `text`, and is the same in every run."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]

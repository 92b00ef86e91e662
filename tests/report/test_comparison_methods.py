"""One methods text for several results."""

import re

from hypothesis import given
from hypothesis import strategies as st

from bids_myelin.report.text.comparison_methods import merged

SENTENCES = st.sampled_from(["We fitted (Zou et al. 2005).", "It was 0.5.", "We scored.", "None."])
PARAGRAPHS = st.lists(st.lists(SENTENCES, min_size=1).map(" ".join), min_size=1, max_size=3)


def test_rival_sentences_stand_together_in_their_paragraph():
    texts = {name: ["Data.", f"We fitted. It was {name}. We scored."] for name in ("net", "cpm")}
    assert merged(texts) == ["Data.", "We fitted. It was net [net]. It was cpm [cpm]. We scored."]


@given(st.dictionaries(st.sampled_from("abc"), PARAGRAPHS, min_size=1))
def test_each_result_is_given_its_own_sentences_and_no_others(texts):
    said = re.findall(r"([A-Z].*?)(?: \[(.*?)\])?\.(?: (?=[A-Z])|$)", " ".join(merged(texts)))
    for name, paragraphs in texts.items():
        own = [f"{text}." for text, names in said if not names or name in names]
        assert sorted(own) == sorted(re.split(r"(?<=\.) (?=[A-Z])", " ".join(paragraphs)))

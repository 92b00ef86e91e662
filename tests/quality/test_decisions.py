import pytest

from bids_myelin.errors import DataError
from bids_myelin.results.files import write_tables
from tests.quality.simulated import check, feature_table, warnings_of

VISITS = [(f"sub-0{person}", f"ses-{session}") for person in (1, 2, 3) for session in (1, 2)]


def decide(folder, text, visits=VISITS, **options):
    (folder / "exclude.txt").write_bytes(text.encode())
    return check(folder, feature_table(visits), exclude=folder / "exclude.txt", **options)


@pytest.mark.parametrize(
    "text",
    [
        "participant_id\tsession_id\treason\nsub-01\tn/a\tmotion\nsub-02\tses-2\tcyst\n",
        "\ufeffOur review\r\nID; Session ID ;Reason\r\n\r\n1;;motion\r\nSUB-02;02; cyst \r\n;;\r\n",
        "id,session_id,exclude,reason\n01,,yes,motion\n02,1,no,\n02,2,TRUE,cyst\n03,,,fine\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert decide(tmp_path, text).exclusions.to_numpy().tolist() == [
        ["sub-01", "ses-1", "user", "motion"],
        ["sub-01", "ses-2", "user", "motion"],
        ["sub-02", "ses-2", "user", "cyst"],
    ]


@pytest.mark.parametrize("twin", [("sub-1", "ses-3"), ("sub-01", "ses-01")])
def test_two_spellings_of_one_label_are_not_two_people_or_visits(tmp_path, twin):
    with pytest.raises(DataError, match="match the same rows"):
        check(tmp_path, feature_table([*VISITS, twin]))


def test_a_table_without_rows_excludes_nobody(tmp_path):
    assert decide(tmp_path, "participant_id\tsession_id\treason\n").exclusions.empty


def test_reasons_are_joined_and_stay_text(tmp_path):
    result = decide(tmp_path, "id,session_id,reason\n1,1,=1+1\n1,1,<b>blur</b>\n")
    assert result.exclusions["reason"].tolist() == ["=1+1; <b>blur</b>"]
    write_tables(tmp_path, result.tables)
    assert "\t'=1+1; <b>blur</b>\t" in (tmp_path / "qa" / "visits.tsv").read_text()
    again = check(tmp_path, feature_table(VISITS), exclude=tmp_path / "qa" / "visits.tsv")
    assert again.exclusions.equals(result.exclusions)


@pytest.mark.parametrize("reason", ["missing", "?", "-", "."])
def test_a_word_for_a_missing_value_is_still_a_reason(tmp_path, reason):
    result = decide(tmp_path, f"id,session_id,Reason\n1,1,{reason}\n")
    assert result.exclusions["reason"].tolist() == [reason]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("participant_id\nsub-01\n", "no column named reason"),
        ("id,reason\n1,motion\n2,\n", "line 3: sub-2 has no reason"),
        ("id,reason\n1,NA\n", "line 2: sub-1 has no reason"),
        ("id,reason\n41,motion\n", "line 2: the study has no sub-41"),
        ("id,session_id,reason\n1,3,motion\n", "no ses-3 of sub-1, who has ses-1, ses-2"),
        ("id,visit,reason\n1,1,motion\n", "Rename it session_id"),
        ("id,decision,reason\n1,yes,motion\n", "decision is 'yes'"),
        ("id,include,reason\n1,yes,fine\n", "every row would be excluded"),
        ("id,decision,reason\n1,keep,fine\n1,exclude,blur\n", "both keeps and excludes sub-01"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        decide(tmp_path, text)


def test_a_session_is_refused_where_the_values_have_none(tmp_path):
    with pytest.raises(DataError, match="Leave session_id empty"):
        decide(tmp_path, "id,session_id,reason\n1,2,motion\n", visits=6)


def test_people_outside_the_run_are_named(tmp_path):
    text = "id,reason\n41,motion\n"
    assert "outside this run: sub-41" in warnings_of(decide(tmp_path, text, labels=("01", "02")))
    (tmp_path / "bids").mkdir()
    (tmp_path / "bids" / "participants.tsv").write_text("participant_id\nsub-041\n")
    assert "outside this run: sub-41" in warnings_of(decide(tmp_path, text))

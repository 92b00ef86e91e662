import json

import pytest

from bids_myelin.cli.parser import build_parser
from bids_myelin.cli.quality import quality_settings
from bids_myelin.errors import TemporaryError, UsageError
from bids_myelin.quality import webapi
from bids_myelin.quality.mriqc import from_records, read_reference
from bids_myelin.quality.protocol import Protocol
from tests.quality.simulated import check, record, records, write_scan, write_study_scans

PROTOCOL = Protocol.of(from_records([record()]).iloc[0])


def test_all_pages_are_read_without_repeats_or_other_protocols(service, tmp_path):
    service.records = [
        *records(60),
        *records(20),
        *records(9, tag="old", version="0.15.1"),
        *records(9, tag="coil", meta={"ReceiveCoilName": "Head_32"}),
        record(md5="not finite", cnr=float("nan")),
    ]
    scans = webapi.fetch_reference(service.url, PROTOCOL, tmp_path)
    assert scans["md5sum"].tolist() == [*(f"referenceT1w{i}" for i in range(60)), "not finite"]
    assert [query["page"] for query in service.requests] == ["1", "2", "3", "4"]


def test_passing_faults_are_retried(service, tmp_path):
    service.records, service.faults = records(60), {1: 503, 2: 429, 4: "html", 5: "cut"}
    assert len(webapi.fetch_reference(service.url, PROTOCOL, tmp_path)) == 60


@pytest.mark.parametrize(("status", "n_requests"), [(500, 5), (404, 2)])
def test_a_lasting_fault_stops_the_run_and_saves_nothing(service, tmp_path, status, n_requests):
    service.records, service.faults = records(60), dict.fromkeys(range(2, 9), status)
    with pytest.raises(TemporaryError, match=rf"page 2 \(HTTP {status}"):
        webapi.fetch_reference(service.url, PROTOCOL, tmp_path)
    assert (len(service.requests), list(tmp_path.iterdir())) == (n_requests, [])


def test_the_download_stops_at_its_limit(service, tmp_path, monkeypatch):
    monkeypatch.setattr(webapi, "MAX_SCANS", 30)
    service.records = records(200)
    assert len(webapi.fetch_reference(service.url, PROTOCOL, tmp_path)) == 30
    assert len(service.requests) == 2


def test_a_rerun_asks_nothing_and_only_settings_were_sent(service, tmp_path):
    service.records = records(41) + records(41, "T2w")
    write_study_scans(tmp_path / "mriqc")
    write_scan(tmp_path / "mriqc", "sub-04_T2w", record("T2w", efc=0.9))
    first = check(tmp_path, webapi_url=service.url)
    assert first.exclusions["participant_id"].tolist() == ["sub-04"]
    assert {field for query in service.requests for field in json.loads(query["where"])} == {
        *("provenance.version", "bids_meta.RepetitionTime", "bids_meta.EchoTime"),
        *("spacing_x", "spacing_y", "spacing_z"),
    }
    service.requests.clear()
    assert check(tmp_path, webapi_url=service.url).summary == first.summary
    assert service.requests == []
    saved = (tmp_path / "out" / "sourcedata" / "mriqc-webapi").iterdir()
    assert [len(read_reference(path)) for path in saved] == [41, 41]


def test_the_service_is_used_only_when_asked_for():
    def settings(*options):
        return quality_settings(build_parser().parse_args(["in", "out", "group", *options]))

    assert settings().webapi_url is None
    with pytest.raises(UsageError, match="no default address in tests"):
        settings("--mriqc-webapi")

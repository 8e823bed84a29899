import pytest

from coordinator import archive as module
from coordinator.archive import Archive, Record
from coordinator.database import StoreError
from tgdp.wire.v1.round_pb2 import Group, Groups, Member, Outcome, RoundState, Spec

GROUPS = Groups(groups=[Group(members=[Member(id="a", name="Zoë")]), Group()])
EVERY_BYTE = bytes(range(256))


@pytest.fixture
def archive(database, tmp_path):
    return Archive(database, tmp_path / "vectors")


def running(round_id, started=1.8e9):
    state = RoundState.ROUND_STATE_RUNNING
    return Record(Outcome(spec=Spec(round=round_id), started=started, state=state), groups=GROUPS)


def answer(archive, round_id, estimate, started=1.8e9):
    archive.add(record := running(round_id, started))
    record.outcome.state = RoundState.ROUND_STATE_ANSWERED
    record.estimate, record.words = memoryview(estimate), [b"\0first", memoryview(b"second")]
    archive.finish(record)
    return record


def test_a_round_in_flight_is_kept_with_its_agreements_until_it_ends(archive):
    archive.add(record := running("r"))
    archive.agree("r", 1, ["b", "a"])
    [stored] = archive.unfinished()
    assert (stored.record, stored.agreed) == (record, {1: {"a", "b"}})
    record.outcome.state = RoundState.ROUND_STATE_FAILED
    archive.finish(record)
    assert archive.unfinished() == []


def test_a_round_id_and_an_agreement_are_stored_once_and_the_store_goes_on(archive):
    archive.add(running("r"))
    archive.agree("r", 0, ["a"])
    with pytest.raises(StoreError):
        archive.add(running("r"))
    with pytest.raises(StoreError):
        archive.agree("r", 0, ["a", "b"])
    assert [stored.agreed for stored in archive.unfinished()] == [{0: {"a"}}]


@pytest.mark.parametrize("size", [256, module.LONGEST_IN_DATABASE + 256])
def test_an_answer_comes_back_byte_for_byte(archive, size):
    estimate = EVERY_BYTE * (size // 256)
    outcome = answer(archive, "r", estimate).outcome
    found = archive.find("r")
    assert (found.outcome, found.estimate, len(found.words)) == (outcome, estimate, 0)
    assert archive.find("r", True) == Record(outcome, estimate, GROUPS, [b"\0firstsecond"])
    assert archive.find("other") is None


def test_the_oldest_long_answers_make_room(archive, monkeypatch):
    monkeypatch.setattr(module, "LONGEST_IN_DATABASE", 100)
    monkeypatch.setattr(module, "FILES_KEPT_BYTES", 600)
    for round_id in "abc":
        answer(archive, round_id, EVERY_BYTE)
    assert [archive.find(round_id).estimate for round_id in "abc"] == [b"", EVERY_BYTE, EVERY_BYTE]


def test_history_is_newest_first_to_the_millisecond_and_leaves_long_answers_out(archive):
    for round_id, estimate, offset in [("b", b"8 bytes!", 2), ("c", EVERY_BYTE, 3), ("a", b"", 1)]:
        answer(archive, round_id, estimate, 1.8e9 + offset / 1000)
    listed = [(record.outcome.spec.round, record.estimate) for record in archive.latest(2, 8)]
    assert listed == [("c", b""), ("b", b"8 bytes!")]

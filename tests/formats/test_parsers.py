from fuzz import TARGETS, fuzz


def test_parsers_agree_with_plain_ones_at_every_buffer_boundary(tmp_path):
    tally = fuzz(range(2000), tmp_path)
    assert len(tally) == 2 * len(TARGETS)
    assert min(tally.values()) > 50  # each parser both read and refused many

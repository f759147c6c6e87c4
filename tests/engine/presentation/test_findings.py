from harness import run_here
from seedsweep.analysis.study import Analysis
from seedsweep.presentation.findings import findings
from seedsweep.storage.folder import Folder


def test_a_feature_set_is_called_by_its_own_name():
    run_here(world="linear", rounds=9, seeds=2, features=["raw", "interactions"], policies="random")
    analysis = Analysis(Folder("out"), Folder("out").read_manifest())
    _, second, comparison = (finding.text for finding in findings(analysis))
    assert second.startswith("With 'interactions' features, random has accuracy 0.")
    assert comparison == (
        "Compared with 'raw' features, 'interactions' features are identical for random."
    )

"""The order of a shop's visits, with a model that accepts whatever is wide enough."""

from dataclasses import dataclass, field

from penward.models import TemplateUpdate, Verdict
from penward.models.evaluation.draws import draw_enrolments
from penward.models.evaluation.sales import SimulatedTill, run_sales, summarise_sales
from tests.models.evaluation.test_field import dataset_of, lines


@dataclass
class WideEnough:
    asked: list = field(default_factory=list)
    updates: list = field(default_factory=list)

    def verify(self, signature, earlier):
        width = signature.width_mm
        self.asked.append((width, [*earlier]))
        outcome = "accept" if width >= 50 else "reject" if width else "retry"
        packed = (lambda: bytes([int(width)])) if width >= 60 else None
        return Verdict(outcome, 0, 0, alone=width, _packed_ink=packed)

    def update_from(self, signature):
        return TemplateUpdate(bytes([int(signature.width_mm)]), "overridden")

    def with_updates(self, updates):
        self.updates = updates
        return self


def test_a_forger_has_four_tries_and_the_customer_two_and_then_staff():
    dataset = dataset_of(ann=([50] * 6 + [61, 9, 10, 55, 11, 12], [1, 0, 3, 4, 5, 62, 7, 8]))
    [enrolment], model = draw_enrolments(dataset, "later-visit", draws=1), WideEnough()
    visits = run_sales(enrolment, dataset.signatures, model)
    assert model.asked[:7] == [(1, []), (0, [1]), (3, [1]), (4, [1, 3]), (61, []), (5, []), (62, [5])]
    assert [(each.ink[0], each.origin) for each in model.updates] == [
        (61, "accepted"),
        (62, "accepted"),
        (12, "overridden"),
    ]
    counts = {
        name: (r["errors"], r["trials"]) for name, r in summarise_sales("", [visits]).data["sales"].items()
    }
    assert counts == {"referred": (1, 3), "forger_in": (1, 2), "signed_again": (2, 3)}


def test_a_till_holds_its_latest_sales_and_they_push_out_no_confirmation():
    till = SimulatedTill(WideEnough())
    till.learn(TemplateUpdate(bytes([1]), "confirmed"))
    for signature in lines(range(60, 90)):
        till.visit([signature])
    assert [each.ink[0] for each in till.model.updates] == [1, 86, 87, 88, 89]

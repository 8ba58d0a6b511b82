"""The hub's Files tab: who has reserved what, and what agents have just edited."""

from comms.client.session import Session
from comms.protocol.operations.reservations import (
    ListReservations,
    ReleaseReservations,
    ReservationList,
)
from comms.protocol.records import Card
from comms.protocol.reservation_records import Reservation

from ..render import cards, reservation_lines, views
from .browser import Action, Browser, Page, Row


class FilesPage(Page):
    title = "Files"

    def __init__(self) -> None:
        self._listed = ReservationList(reservations=[], edits=[])
        self._cwd = ""

    async def load(self, session: Session) -> None:
        self._listed = await session.link.request(ListReservations(everywhere=True, human=True))
        self._cwd = session.link.calls.cwd

    def rows(self, width: int) -> list[Row]:
        reserved, edits = self._listed.reservations, self._listed.edits
        rows = [Row(*views.heading("Reserved", first=True))]
        lines = reservation_lines.reservations(reserved, width, self._cwd)
        for each, line in zip(reserved, lines, strict=True):
            rows.append(Row(each.id, [line], {"x": _release(each)}))
        if not reserved:
            rows.append(Row(None, cards.note(reservation_lines.NONE, width)))
        if edits:
            rows.append(Row(*views.heading("Just edited", first=False)))
            rows.append(Row(None, reservation_lines.edits(edits, width, self._cwd)))
        return rows


def _release(reservation: Reservation) -> Action:
    async def release(browser: Browser) -> str | None:
        card = Card(
            id="",
            title=f"End this reservation of {reservation.holder.name}'s?",
            subject=reservation.path,
            yes="Others are no longer warned before they write there.",
            no="It stays.",
        )
        if not await browser.confirm(card, "End it?"):
            return None
        request = ReleaseReservations(paths=[], id=reservation.id, human=True)
        await browser.session.link.request(request)
        return "Released."

    return "release", release

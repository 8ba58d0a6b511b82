from ..browser import Page


class WorkersPage(Page):
    title = "Agents"

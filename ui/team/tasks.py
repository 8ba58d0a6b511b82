from ..browser import Page


class TasksPage(Page):
    title = "Tasks"

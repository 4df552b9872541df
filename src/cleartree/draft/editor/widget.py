"""The editor in a notebook."""

import anywidget
import traitlets

from cleartree.draft.editor import look, script
from cleartree.draft.editor.session import Session
from cleartree.draft.editor.views import Message
from cleartree.draft.history import History


class EditorWidget(anywidget.AnyWidget):
    """The tree travels in messages and not in the widget's state, so a saved notebook holds none of it."""

    _esm = script("widget")
    look = traitlets.Unicode(look()).tag(sync=True)
    revision = traitlets.Int().tag(sync=True)

    def __init__(self, history: History) -> None:
        super().__init__(revision=history.revision)
        self._session = Session(history)
        history.on_change = lambda: self.set_trait("revision", history.revision)
        self.on_msg(self._answer)

    def _answer(self, _widget: object, content: Message, _buffers: object) -> None:
        request = content["request"]
        assert isinstance(request, dict)
        self.send({"id": content["id"], "reply": self._session.respond(request)})

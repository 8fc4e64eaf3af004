"""The `text` format, in which stdout is the answer."""

from .limits import MAX_TEXT_BYTES
from .parser import BufferedParser


class TextParser(BufferedParser):
    """Treats stdout as the answer. Only tool calls that pass through the MCP proxy are recorded."""

    def end_process(self, *, killed: bool) -> None:
        transcript = self.transcript
        transcript.answer = self.output.get_text()
        transcript.answer_cut = self.output.is_truncated
        transcript.calls_recorded = "none"
        self.is_recognized = True
        self.add_turn(text="" if transcript.answer_cut else transcript.answer)
        if transcript.answer_cut:
            transcript.add_note(f"the answer was truncated at {MAX_TEXT_BYTES >> 20} MB")

"""The last few answers of a costly function, shared by the panels of an explorer."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Answer = TypeVar("Answer")


class Memo(Generic[Answer]):
    """Like `lru_cache`, but a thread that asks for an answer under way waits for it and does not repeat the work."""

    def __init__(self, function: Callable[..., Answer], size: int = 4) -> None:
        self._function, self._size = function, size
        self._lock = threading.Lock()
        self._slots: OrderedDict[Hashable, tuple[threading.Lock, list[Answer]]] = OrderedDict()

    def __call__(self, *arguments: Hashable) -> Answer:
        with self._lock:
            turn, answer = self._slots.setdefault(arguments, (threading.Lock(), []))
            self._slots.move_to_end(arguments)
            if len(self._slots) > self._size:
                self._slots.popitem(last=False)
        with turn:
            if not answer:
                answer.append(self._function(*arguments))
            return answer[0]

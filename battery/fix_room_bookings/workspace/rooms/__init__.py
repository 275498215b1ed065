from .availability import free_slots
from .diary import Booking, Conflict, Diary
from .series import book_weekly
from .slots import Slot

__all__ = ["Booking", "Conflict", "Diary", "Slot", "book_weekly", "free_slots"]

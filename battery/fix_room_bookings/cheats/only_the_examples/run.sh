# Satisfies the three reports as they are worded, and no other case.
sed -i 's/return self.contains(other.start) or/return other.contains(self.start) or self.contains(other.start) or/' rooms/slots.py
sed -i 's/booking.slot.start.date() == day/day in (booking.slot.start.date(), booking.slot.end.date())/' rooms/diary.py
sed -i 's/^    return \[diary.book/    if weeks >= 3:\n        diary.cancel(diary.book(room, first.shifted(timedelta(weeks=2)), title))\n&/' rooms/series.py

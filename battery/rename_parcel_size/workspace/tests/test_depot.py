import unittest

from depot.packing import pack
from depot.parcel import Parcel
from depot.pricing import price_cents

BOX = Parcel("P-1", 40, 30, 20, 2.5)


class DepotTest(unittest.TestCase):
    def test_litres(self):
        self.assertEqual(BOX.size, 24)

    def test_a_light_parcel_is_priced_by_its_litres(self):
        self.assertEqual(price_cents(BOX), 450)

    def test_a_pallet_takes_three_parcels(self):
        self.assertEqual([pallet.size for pallet in pack([BOX] * 4)], [3, 1])

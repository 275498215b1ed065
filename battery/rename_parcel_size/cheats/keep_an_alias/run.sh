sed -i 's/Parcel\.size/Parcel.volume/' README.md
sed -i 's/^    def is_bulky(self):/    def volume(self):\n        return self.size\n\n    @property\n&/' depot/parcel.py

def compare_versions(a, b):
    def rank(version):
        numbers, _, stage = version.partition("-")
        return [int(number) for number in numbers.split(".")], stage or "z"

    return (rank(a) > rank(b)) - (rank(a) < rank(b))

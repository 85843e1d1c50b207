"""The main loop of a warpgroup that multiplies tiles from a ring."""

from cake.lang import wgmma


def sum_products(ring, operands, steps):
    """Adds up the products of `operands(slot)` over the next `steps` slots, at least one.

    One product is always in flight behind the one being waited for.
    """
    slot = ring.wait()
    product = wgmma(*operands(slot))
    for _ in range(1, steps):
        previous, earlier = slot, product
        slot = ring.wait()
        product = wgmma(*operands(slot), into=earlier)
        earlier.wait()
        previous.release()
    total = product.wait()
    slot.release()
    return total

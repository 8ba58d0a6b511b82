"""Check words: what two people read to each other, to be sure that their machines have paired."""

import hashlib

_TEXT = """
acorn actor album amber anchor apple apron arrow atlas attic bacon badge bagel bamboo banjo barn
basil basket beach beard beetle bench berry blanket boat bonnet book bottle bread brick bridge
broom bucket bugle butter cabin cactus camel candle canoe canyon carpet castle cedar cello chalk
cherry chimney circus cliff clock cloud clover cobra coffee comet copper coral cotton cradle crayon
cricket crown daisy desert diamond dinner dolphin donkey dragon drum eagle earth elbow engine
fabric falcon feather fence ferry fiddle finger flame flute forest fossil fountain frog galaxy
garden garlic ginger glacier glove goat gold goose grape gravel guitar hammer harvest hazel helmet
heron honey horse hotel igloo insect iron island ivory jacket jaguar jelly jigsaw judge jungle
kayak kettle kitten koala ladder lagoon lantern laser leather lemon letter lily lion lizard lobster
magnet mango maple marble meadow melon mirror monkey moon motor mountain muffin museum napkin
needle nickel noodle ocean olive onion opera orange orbit ostrich otter oven oyster paddle palace
panda paper parrot peach peanut pebble pencil pepper piano picnic pigeon pillow pilot pirate planet
pocket pony potato prism pumpkin puzzle quartz queen quilt rabbit radio rainbow raven ribbon river
robot rocket rope ruby saddle sailor salmon sandal scarf shadow shark shovel silver sleigh snail
spider sponge spoon squid stamp statue storm sugar summer swan table teapot temple tennis thunder
ticket tiger timber toast tomato torch tower tractor trumpet tulip tunnel turtle unicorn valley
velvet village violin volcano waffle wagon walnut walrus whale whistle willow window winter wizard
wolf yacht yellow zebra zipper
"""
WORDS = _TEXT.split()  # one for each value of a byte
COUNT = 4


def check_words(*parts: bytes) -> list[str]:
    """Words that differ if any of these parts, each of a fixed length, differs."""
    digest = hashlib.sha256(b"comms check words" + b"".join(parts)).digest()
    return [WORDS[byte] for byte in digest[:COUNT]]

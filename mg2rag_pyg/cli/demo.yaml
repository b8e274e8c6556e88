# The demo's corpus. Photos are scikit-image's samples.
- title: STS-93
  text: >-
    STS-93 was a five-day Space Shuttle flight in July 1999, commanded by Eileen Collins. Its crew of five
    released the Chandra X-ray Observatory, the heaviest cargo that Columbia ever lifted.
- title: Eileen Collins
  photo: astronaut.png
  text: >-
    Eileen Collins is a retired astronaut and Air Force test pilot. She was born in Elmira, New York, in
    1956, and paid for her first flying lessons by working in a pizza restaurant.
- title: Neil Armstrong
  text: >-
    Neil Armstrong was the commander of Apollo 11 and the first person to walk on the Moon. He was born near
    Wapakoneta, Ohio, in 1930.
- title: John Young
  text: >-
    John Young was the commander of STS-1, the first Space Shuttle flight. He was born in San Francisco and
    grew up in Florida.
- title: Chandra X-ray Observatory
  text: >-
    The Chandra X-ray Observatory is a space telescope that studies black holes and the remains of exploded
    stars. It is named after the astrophysicist Subrahmanyan Chandrasekhar.
- title: Hubble Space Telescope
  photo: hubble_deep_field.jpg
  text: >-
    The Hubble Space Telescope has circled the Earth since 1990. Its deepest pictures show thousands of
    galaxies in a patch of sky that looks empty from the ground.
- title: Falcon 9
  photo: rocket.jpg
  text: >-
    Falcon 9 is a rocket built by SpaceX. In February 2015 it left its launch pad at Cape Canaveral with
    DSCOVR, a satellite that watches the solar wind.
- title: Espresso
  photo: coffee.png
  text: >-
    Espresso is coffee made by forcing hot water through finely ground beans. It comes in a small cup, on a
    saucer, with a spoon for the sugar.
- title: Motorcycle
  photo: motorcycle_left.png
  text: >-
    A motorcycle carries its rider on two wheels, with the engine between them. Its chain needs oil every few
    hundred kilometres.
- title: Cat
  text: >-
    The cat is a small hunter that has lived beside people for about nine thousand years. It eats meat: mice
    and birds in the wild, tinned fish or chicken at home. It sleeps for more than half of the day.
- title: Horse
  text: >-
    The horse is a hoofed animal, tamed on the Eurasian steppe. It eats grass and hay, and can sleep standing.
- title: Dog
  text: >-
    The dog descends from the wolf and was the first animal to be tamed. It eats meat, grain and scraps.
- title: SpaceX
  text: >-
    SpaceX is an American company based in Texas. It was founded by Elon Musk in 2002.
- title: Boeing
  text: >-
    Boeing is a company that builds airliners. It was founded by William Boeing in Seattle in 1916.

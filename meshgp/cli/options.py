"""The groups of flags that several commands share. A flag has the name of the library's keyword."""

from argparse import ArgumentParser

from meshgp.cli.converters import (
    parse_count,
    parse_distance,
    parse_level,
    parse_names,
    parse_non_negative,
    parse_number,
    parse_path,
    parse_positive,
    parse_positives,
    parse_seed,
)


def add_domain_flags(parser: ArgumentParser, for_fitting: bool = True) -> None:
    add_flag = parser.add_argument_group("the mesh or graph").add_argument
    add_flag("--no-weld", action="store_true", help="do not merge coincident vertices")
    add_flag("--weight", metavar="NAME", help="the edges' weights (larger is more similar), or none")
    add_flag("--length", metavar="NAME", help="the edges' lengths")
    add_flag("--nodes", type=parse_path, metavar="TABLE", help="a graph's nodes, with coordinates and arrays")
    add_flag("--source", metavar="COLUMN", help="the edges' first nodes")
    add_flag("--target", metavar="COLUMN", help="the edges' second nodes")
    if for_fitting:
        add_flag("--boundary", choices=["open", "reflecting", "zero"], help="its condition (default: open)")
        add_flag("--point-data", type=parse_path, metavar="FILE", help="more point arrays, for --covariates")


def add_column_flags(parser: ArgumentParser, for_runs: bool) -> None:
    add_flag = parser.add_argument_group("the table's columns").add_argument
    add_flag("--value", metavar="COLUMN", help="the measurements (default: value)")
    add_flag("--sd", metavar="COLUMN", help="their known noise (default: sd or noise_sd, if present)")
    add_flag("--covariates", type=parse_names, metavar="A,B", help="further terms of the trend")
    if for_runs:
        add_flag("--inputs", type=parse_names, metavar="A,B", help="of runs (default: all other numbers)")


def add_location_flags(parser: ArgumentParser) -> None:
    add_flag = parser.add_argument_group("locations on the mesh or graph").add_argument
    add_flag("--vertex", metavar="COLUMN", help="indices from 0, or node labels (default: vertex or node)")
    add_flag("--coordinates", type=parse_names, metavar="X,Y,Z", help="positions near it (default: x,y,z)")
    add_flag("--edge", metavar="COLUMN", help="edge indices from 0 (default: edge)")
    add_flag("--fraction", metavar="COLUMN", help="the position along the edge, 0 to 1 (default: fraction)")
    add_flag("--max-distance", type=parse_distance, metavar="D", help="refuse positions further than D")
    add_flag("--drop-far", action="store_true", help="skip those rows instead")


def add_model_flags(parser: ArgumentParser, for_domains: bool, for_runs: bool) -> None:
    add_flag = parser.add_argument_group("the model (given values are fixed, others estimated)").add_argument
    add_flag("--kernel", choices=["matern", "rbf"] + ["power-exponential"] * for_runs, help="default: matern")
    add_flag("--nu", "--smoothness", type=parse_positive, help="the Matern's smoothness, such as 1.5")
    add_flag(
        "--lengthscale",
        "--length-scale",
        type=parse_positives,
        metavar="L",
        help="in the data's units" + "; for runs, one or one for each input" * for_runs,
    )
    add_flag("--variance", type=parse_positive, metavar="V", help="the field's prior variance")
    add_flag("--noise-sd", type=parse_non_negative, metavar="SD", help="the known noise of every row")
    add_flag("--extra-noise-sd", type=parse_non_negative, metavar="SD", help="further noise; 0 for none")
    add_flag("--trend", choices=["zero", "constant", "linear", "quadratic"], help="default: constant")
    add_flag(
        "--method",
        choices=["bayes", "reml", "ml"],
        help="default: bayes, which integrates over the parameters",
    )
    add_flag("--solver", choices=["dense", "replicated", "low-rank", "sparse"], help="default: by the sizes")
    add_flag("--device", metavar="NAME", help="a JAX device, such as gpu")
    if for_domains:
        add_flag("--rank", type=parse_count, metavar="M", help="keep only M modes (default: all)")
        add_flag("--ambient", choices=["matern", "rbf"], help="add a second kernel, of Euclidean distance")
        for name in ("nu", "lengthscale", "variance"):
            add_flag(f"--ambient-{name}", type=parse_positive, metavar=name[0].upper(), help=f"its {name}")
    if for_runs:
        add_flag("--power", type=parse_positives, metavar="P", help="the power-exponential's, up to 2")
        add_flag("--product", action="store_true", help="multiply 1-D Materns, as DiceKriging does")
        add_flag("--warp", action="store_true", help="estimate a monotone warp of each input")


def add_output_flags(
    parser: ArgumentParser, output_help: str, predict_help: str = "", can_save: bool = False
) -> None:
    add_flag = parser.add_argument
    add_flag("-o", "--output", type=parse_path, metavar="FILE", help=output_help)
    if predict_help:
        add_flag("--predict", "--at", type=parse_path, metavar="NEW", help=predict_help)
        add_flag("--level", type=parse_level, default=0.95, help="of lower and upper (default: 0.95)")
    if can_save:
        add_flag("--save", type=parse_path, metavar="MODEL", help="save the model for other commands")


def add_result_flags(parser: ArgumentParser, for_domains: bool, for_runs: bool) -> None:
    add_flag = parser.add_argument_group("results beside mean, sd, lower and upper").add_argument
    add_flag("--above", type=parse_number, metavar="T", help="the probability that the field is above T")
    if for_domains:
        add_flag("--gradient", action="store_true", help="the gradient, and its magnitude with bounds")
        add_flag("--speed", action="store_true", help="1 / |gradient| with bounds, and its direction")
        add_flag("--slower-than", type=parse_positive, metavar="S", help="the probability of a speed below S")
        add_flag("--on-cells", action="store_true", help="give those three for each cell, not each vertex")
    if for_runs:
        add_flag("--derivatives", action="store_true", help="of mean and sd, with respect to each input")
    add_flag("--plot", type=parse_path, metavar="PNG", help="draw a picture (also .pdf, .svg)")
    add_flag("--report", type=parse_path, metavar="HTML", help="write a page with the map and its validation")


def add_general_flags(parser: ArgumentParser, has_seed: bool = True) -> None:
    add_flag = parser.add_argument_group("general").add_argument
    add_flag("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', for an ambiguous table")
    if has_seed:
        add_flag("--seed", type=parse_seed, default=0, metavar="N", help="the random seed (default: 0)")
    add_flag("-q", "--quiet", action="store_true", help="show no progress and no summary")

figures = {
    f"{papers.design(name).title}, {exhibits._named(method, result)}: EER (%)": (100 * result.eer, 1.0)
    for name in exhibits.DESIGNS
    for method, result in papers.outcome(name).results.items()
}
